from django.core.exceptions import PermissionDenied, ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts.changes import in_turn
from taskagent.accounts.models import Account
from taskagent.accounts.names import add_account


def ensure_account(name: str, role: str) -> Account:
    """The account with this name, made without a password if it is new."""
    with in_turn():
        account = Account.objects.filter(name=name).first() or add_account(name, role)
    if account.role != role:
        raise ValidationError(_("%(name)s already has the role %(role)s.") % {"name": name, "role": account.role})
    if account.is_invited:
        raise ValidationError(_("%(name)s has not accepted the invitation yet.") % {"name": name})
    check_active(account)
    return account


def check_active(account: Account) -> None:
    if not account.is_active:
        raise ValidationError(_("%(name)s has been deactivated.") % {"name": account})


def check_person(account: Account) -> None:
    check_active(account)
    if not account.is_operator:
        raise ValidationError(_("Agents use API tokens, and cannot sign in."))


def require_operator(account: Account) -> None:
    if not account.is_operator:
        raise PermissionDenied(_("Only operators and admins can do this."))


def require_admin(account: Account) -> None:
    if not account.is_admin:
        raise PermissionDenied(_("Only admins can do this."))
