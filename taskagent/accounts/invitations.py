from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts.changes import change_by, note
from taskagent.accounts.links import issue_link
from taskagent.accounts.models import Account, Link
from taskagent.accounts.names import add_account
from taskagent.accounts.people import check_person, require_admin


def invite(by: Account, name: str, email: str, role: str) -> tuple[Account, str]:
    """The new account, and the link with which its person joins."""
    with change_by(by, require_admin):
        account = add_account(name, role, email=email, is_invited=True)
        check_person(account)
        return account, issue_link(account, Link.Purpose.INVITATION, by)


def renew_invitation(by: Account, account: Account) -> str:
    with change_by(by, require_admin):
        _check_open(account)
        check_person(account)
        return issue_link(account, Link.Purpose.INVITATION, by)


def withdraw_invitation(by: Account, account: Account) -> None:
    """The account has done nothing yet, so it goes too, and its name is free again."""
    with change_by(by, require_admin):
        _check_open(account)
        note("account.withdrawn", account)
        account.delete()


def _check_open(account: Account) -> None:
    if not Account.objects.filter(pk=account.pk, is_invited=True).exists():
        raise ValidationError(_("%(name)s has no open invitation.") % {"name": account})
