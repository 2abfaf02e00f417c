"""Changes to an account's role, email address and access."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts.changes import change_by, note
from taskagent.accounts.models import Account, Link, Role
from taskagent.accounts.people import require_admin, require_operator
from taskagent.accounts.sessions import end_sessions
from taskagent.accounts.tokens import end_token


def edit_person(by: Account, account: Account, email: str, role: str) -> None:
    """Both or neither. The role comes last, since an admin may be stepping down."""
    with change_by(by, require_admin):
        set_email(by, account, email)
        set_role(by, account, role)


def set_role(by: Account, account: Account, role: str) -> None:
    with change_by(by, require_admin):
        account.refresh_from_db()
        if role == account.role:
            return
        if {role, account.role} != {Role.OPERATOR, Role.ADMIN}:
            raise ValidationError(_("A person is an operator or an admin, and an agent stays an agent."))
        _keep_an_admin(by, account)
        note("account.role_set", account, before=account.role, after=role)
        account.role = role
        account.save(update_fields=["role"])
        account.made_links.all().delete()  # each would let a former admin into someone else's account


def set_email(by: Account, account: Account, email: str) -> None:
    with change_by(by, require_operator if by == account else require_admin):
        account.refresh_from_db()
        if email == account.email:
            return
        note("account.email_set", account, before=account.email, after=email)
        account.email = email
        account.clean_fields()
        account.save(update_fields=["email"])
        account.links.filter(purpose=Link.Purpose.EMAILED_RESET).delete()


def deactivate(by: Account, account: Account) -> None:
    """What it ends is deleted, so that reactivating revives nothing."""
    with change_by(by, require_admin):
        account.refresh_from_db()
        _keep_an_admin(by, account)
        account.is_active = False
        account.save(update_fields=["is_active"])
        end_sessions(account)
        account.made_links.all().delete()
        note("account.deactivated", account)
        for token in account.tokens.all() | account.owned_tokens.all():
            end_token(token)


def reactivate(by: Account, account: Account) -> None:
    with change_by(by, require_admin):
        account.is_active = True
        account.save(update_fields=["is_active"])
        note("account.reactivated", account)


def _keep_an_admin(by: Account, leaving: Account) -> None:
    """`by` is an admin at this moment, so only their own leaving can leave none."""
    if leaving == by and not Account.objects.admins_with_password().exclude(pk=by.pk).exists():
        raise ValidationError(_("You are the last admin who can sign in. Make someone else an admin first."))
