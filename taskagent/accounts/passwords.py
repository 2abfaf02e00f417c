from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts import throttle
from taskagent.accounts.changes import change_by, note
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.accounts.sessions import end_sessions


def change_password(by: Account, password: str) -> None:
    """Ends all their sessions. The caller renews the one that it serves."""
    hashed = hash_new_password(password)
    with change_by(by, require_operator):
        store_password(by, hashed)


def confirm_password(account: Account, password: str, address: str) -> None:
    """Throttled as signing in is, so an unattended browser is no way to guess it."""
    throttle.count_attempt(account.name, address)
    if not account.check_password(password):
        raise ValidationError(_("This is not your current password."))
    throttle.forgive(account.name)


def hash_new_password(password: str) -> str:
    """Slow by design, so call it outside the transaction."""
    try:
        validate_password(password)
    except ValidationError as error:
        raise ValidationError({"password": error}) from None
    return make_password(password)


def store_password(account: Account, hashed: str) -> None:
    account.password = hashed
    account.save(update_fields=["password"])
    end_sessions(account)
    note("account.password_set", account)
