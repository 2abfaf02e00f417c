"""One-time sign-in links."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from taskagent.accounts.models import Account, Link
from taskagent.accounts.tokens import digest

LIFETIME = timedelta(days=1)


def issue_link(account: Account) -> str:
    secret = secrets.token_urlsafe(32)
    account.links.all().delete()
    Link.objects.create(account=account, digest=digest(secret), expires_at=timezone.now() + LIFETIME)
    return settings.PUBLIC_URL + reverse("link", args=[secret])


def find_link(secret: str) -> Link | None:
    usable = Link.objects.filter(expires_at__gt=timezone.now(), account__is_active=True)
    return usable.select_related("account").filter(digest=digest(secret)).first()


def use_link(link: Link) -> bool:
    """True for exactly one caller."""
    return bool(Link.objects.filter(pk=link.pk).delete()[0])
