from django.core.exceptions import PermissionDenied, ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts.models import Account


def ensure_account(name: str, role: str) -> Account:
    """The account with this name, made without a password if it is new."""
    account = Account.objects.filter(name=name).first()
    if account is None:
        account = Account(name=name, role=role)
        account.set_unusable_password()
        account.full_clean()
        account.save()
    if account.role != role:
        raise ValidationError(_("%(name)s already has the role %(role)s.") % {"name": name, "role": account.role})
    if not account.is_active:
        raise ValidationError(_("%(name)s has been deactivated.") % {"name": name})
    return account


def require_operator(account: Account) -> None:
    if not account.is_operator:
        raise PermissionDenied(_("Only operators and admins can do this."))


def require_admin(account: Account) -> None:
    if not account.is_admin:
        raise PermissionDenied(_("Only admins can do this."))
