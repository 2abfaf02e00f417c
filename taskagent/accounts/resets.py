"""Links with which someone who forgot their password chooses another."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from taskagent.accounts.changes import change_by, in_turn
from taskagent.accounts.links import LIFETIMES, issue_link
from taskagent.accounts.models import Account, Link
from taskagent.accounts.people import check_person, require_admin

BETWEEN_EMAILS = timedelta(minutes=5)


def make_reset_link(by: Account, account: Account) -> str:
    with change_by(by, require_admin):
        account.refresh_from_db()
        check_person(account)
        return issue_link(account, Link.Purpose.RESET, by)


def request_reset(who: str) -> list[tuple[Account, str]]:
    """The people with this name or email address, each with a link to be emailed. Anyone may ask."""
    purpose = Link.Purpose.EMAILED_RESET
    recent = Link.objects.filter(purpose=purpose, expires_at__gt=timezone.now() + LIFETIMES[purpose] - BETWEEN_EMAILS)
    meant = Account.objects.operators().filter(Q(name__iexact=who) | Q(email__iexact=who))
    with in_turn():
        due = meant.exclude(email="").exclude(pk__in=recent.values("account"))
        return [(account, issue_link(account, purpose)) for account in due]
