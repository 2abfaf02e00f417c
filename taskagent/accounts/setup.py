"""How an installation gets its first admin."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from taskagent.accounts.changes import in_turn, note
from taskagent.accounts.models import Account, Role, SetupLink
from taskagent.accounts.names import add_account
from taskagent.accounts.passwords import hash_new_password
from taskagent.accounts.tokens import digest

LIFETIME = timedelta(days=1)


def needs_setup() -> bool:
    return not Account.objects.admins_with_password().exists()


def issue_setup_link() -> str:
    secret = secrets.token_urlsafe(32)
    with in_turn():
        SetupLink.objects.all().delete()
        SetupLink.objects.create(digest=digest(secret), expires_at=timezone.now() + LIFETIME)
        note("link.issued", "the first admin", purpose="setup")
    return settings.PUBLIC_URL + reverse("setup", args=[secret])


def opens_setup(secret: str) -> bool:
    return needs_setup() and _links(secret).exists()


def set_up(secret: str, name: str, email: str, password: str) -> Account:
    hashed = hash_new_password(password)
    with in_turn():
        if not needs_setup() or not _links(secret).delete()[0]:
            raise PermissionDenied(_("This link no longer works."))
        note("link.used", name, purpose="setup")
        return add_account(name, Role.ADMIN, email=email, password=hashed)


def _links(secret: str) -> QuerySet[SetupLink]:
    return SetupLink.objects.filter(digest=digest(secret), expires_at__gt=timezone.now())
