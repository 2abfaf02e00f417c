from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts.changes import note
from taskagent.accounts.models import Account, Group


def save_named(row: Account | Group) -> None:
    """Validates and saves. Names are compared here, since SQLite knows the case of ASCII letters only."""
    row.full_clean(validate_unique=False, validate_constraints=False)
    for name in type(row).objects.exclude(pk=row.pk).values_list("name", flat=True):
        if name.casefold() == row.name.casefold():
            raise ValidationError({"name": _("The name “%(name)s” is taken.") % {"name": name}})
    row.save()


def add_account(name: str, role: str, **fields: object) -> Account:
    """It has no password, unless a hashed one is given."""
    account = Account(name=name, role=role, **fields)
    if not account.password:
        account.set_unusable_password()
    save_named(account)
    note("account.created", account, role=role, email=account.email)
    return account
