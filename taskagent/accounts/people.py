"""Adding, editing and deactivating accounts, and putting people in groups."""

from collections.abc import Collection
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.models import Action, Revision, Rule
from approvals.rules.renames import rename_group
from taskagent.accounts.changes import accounts_locked, add_account, audit_change, change_by, save_named
from taskagent.accounts.models import Account, Group, Link, Role
from taskagent.accounts.passwords import end_sessions
from taskagent.accounts.permissions import check_active, require_admin, require_operator
from taskagent.accounts.tokens import end_token, tokens_ending_with


def ensure_account(name: str, role: str) -> Account:
    """The account with this name, made without a password if it is new."""
    with accounts_locked():
        account = Account.objects.filter(name=name).first() or add_account(name, role)
    if account.role != role:
        raise ValidationError(_("%(name)s already has the role %(role)s.") % {"name": name, "role": account.role})
    if account.is_invited:
        raise ValidationError(_("%(name)s has not accepted the invitation yet.") % {"name": name})
    check_active(account)
    return account


def edit_person(by: Account, account: Account, email: str, role: str) -> None:
    """Sets the address and the role, or neither. The role comes last, since an admin may be stepping down."""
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
        audit_change("account.role_set", account, before=account.role, after=role)
        account.role = role
        account.save(update_fields=["role"])
        account.made_links.all().delete()  # each would let a former admin into someone else's account


def set_email(by: Account, account: Account, email: str) -> None:
    with change_by(by, require_operator if by == account else require_admin):
        account.refresh_from_db()
        if email == account.email:
            return
        audit_change("account.email_set", account, before=account.email, after=email)
        account.email = email
        account.clean_fields()
        account.save(update_fields=["email"])
        account.links.filter(purpose=Link.Purpose.EMAILED_RESET).delete()


def deactivate(by: Account, account: Account) -> None:
    """Switches the account off. Its sessions, links and tokens end for good: reactivating revives none of them."""
    with change_by(by, require_admin):
        account.refresh_from_db()
        _keep_an_admin(by, account)
        account.is_active = False
        account.save(update_fields=["is_active"])
        end_sessions(account)
        account.made_links.all().delete()
        audit_change("account.deactivated", account)
        for token in tokens_ending_with(account):
            end_token(token)


def reactivate(by: Account, account: Account) -> None:
    with change_by(by, require_admin):
        account.is_active = True
        account.save(update_fields=["is_active"])
        audit_change("account.reactivated", account)


def save_group(by: Account, group: Group, name: str, members: Collection[Account]) -> None:
    with change_by(by, require_admin):
        if any(member.role == Role.AGENT for member in members):
            raise ValidationError({"members": _("Only people can be in a group.")})
        stored = Group.objects.filter(pk=group.pk).first()
        before = _member_names(stored) if stored else set()
        group.name = name
        save_named(group)
        if stored and stored.name != name:
            rename_group(stored.name, name)
        group.members.set(members)
        after = _member_names(group)
        if stored is None:
            audit_change("group.created", group, members=sorted(after))
        elif (stored.name, before) != (name, after):
            renamed = {"renamed_from": stored.name} if stored.name != name else {}
            audit_change(
                "group.changed", group, added=sorted(after - before), removed=sorted(before - after), **renamed
            )


def delete_group(by: Account, group: Group) -> None:
    with change_by(by, require_admin):
        # On PostgreSQL this waits for a rule that is being saved with the group, and holds off later ones.
        Group.objects.select_for_update().filter(pk=group.pk).first()
        _check_unused(group)
        audit_change("group.deleted", group, members=sorted(_member_names(group)))
        group.delete()


def _keep_an_admin(by: Account, leaving: Account) -> None:
    """Refuses to remove the last admin. `by` is an admin at this moment, so only they can be the last."""
    if leaving == by and not Account.objects.admins_with_password().exclude(pk=by.pk).exists():
        raise ValidationError(_("You are the last admin who can sign in. Make someone else an admin first."))


def _check_unused(group: Group) -> None:
    """Refuses if a rule, a waiting action or an undo needs the group: without it, any operator could approve."""
    names_it = Q(approvers=group) | Q(escalate_to=group)
    if rules := ", ".join(f"“{rule}”" for rule in Rule.objects.filter(names_it)):
        raise ValidationError(_("Change the rules that name this group first: %(rules)s.") % {"rules": rules})
    if Revision.objects.filter(names_it, action__status__in=Action.UNSTARTED).exists():
        raise ValidationError(_("Waiting actions name this group. Delete it once they have run or been rejected."))
    kept_since = timezone.now() - timedelta(days=settings.UNDO_DAYS)
    recorded = Q(action__step__kept__is_dropped=False, action__step__kept__created_at__gt=kept_since)
    if Revision.objects.filter(recorded, approvers=group).exists():
        words = _(
            "Calls that this group approved can still be undone, and it decides their undos. "
            "Delete it once their records have expired, %(days)d days after the last of them."
        )
        raise ValidationError(words % {"days": settings.UNDO_DAYS})


def _member_names(group: Group) -> set[str]:
    return set(group.members.values_list("name", flat=True))
