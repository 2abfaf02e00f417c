"""One-time links that sign someone in."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from taskagent.accounts import throttle
from taskagent.accounts.changes import in_turn, note
from taskagent.accounts.models import Account, Link
from taskagent.accounts.passwords import hash_new_password, store_password
from taskagent.accounts.people import check_person
from taskagent.accounts.tokens import digest

LIFETIMES = {
    Link.Purpose.SIGN_IN: timedelta(days=1),
    Link.Purpose.INVITATION: timedelta(days=7),
    Link.Purpose.RESET: timedelta(days=1),
    Link.Purpose.EMAILED_RESET: timedelta(hours=1),
}


def issue_link(account: Account, purpose: Link.Purpose = Link.Purpose.SIGN_IN, by: Account | None = None) -> str:
    """It replaces only links of its own purpose, or a stranger's request for a reset could cancel a rescue."""
    secret = secrets.token_urlsafe(32)
    expires_at = timezone.now() + LIFETIMES[purpose]
    with in_turn(by):
        account.links.filter(purpose=purpose).delete()
        account.links.create(purpose=purpose, made_by=by, digest=digest(secret), expires_at=expires_at)
        note("link.issued", account, purpose=purpose)
    return settings.PUBLIC_URL + reverse("link", args=[secret])


def rescue(name: str) -> str:
    """A sign-in link, for whoever can run commands on the server."""
    with in_turn():
        account = Account.objects.filter(name=name).first()
        if account is None:
            names = ", ".join(person.name for person in Account.objects.operators() if person.is_admin)
            hint = _("The admins are: %(names)s.") if names else _("`taskagent serve` prints a setup link.")
            raise ValidationError([_("Nobody is named %(name)s.") % {"name": name}, hint % {"names": names}])
        check_person(account)
        throttle.forgive(name)
        return issue_link(account)


def find_link(secret: str) -> Link | None:
    usable = Link.objects.filter(expires_at__gt=timezone.now(), account__is_active=True)
    return usable.select_related("account").filter(digest=digest(secret)).first()


def use_link(link: Link, address: str, password: str = "") -> bool:
    """True for exactly one caller. A password that is refused leaves the link unused."""
    account = link.account
    hashed = hash_new_password(password) if link.sets_password else None
    with in_turn(account):
        if not Link.objects.filter(pk=link.pk).delete()[0]:
            return False
        account.refresh_from_db()
        note("link.used", account, purpose=link.purpose, address=address)
        account.is_invited = False
        account.save(update_fields=["is_invited"])
        account.links.all().delete()
        throttle.forgive(account.name)
        if hashed:
            store_password(account, hashed)
        else:
            throttle.forgive_address(address)
    return True
