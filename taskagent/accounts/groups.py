from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _

from approvals.models import Action, Revision, Rule
from approvals.renames import rename_group
from taskagent.accounts.changes import change_by, note
from taskagent.accounts.models import Account, Group, Role
from taskagent.accounts.names import save_named
from taskagent.accounts.people import require_admin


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
            note("group.created", group, members=sorted(after))
        elif (stored.name, before) != (name, after):
            renamed = {"renamed_from": stored.name} if stored.name != name else {}
            note("group.changed", group, added=sorted(after - before), removed=sorted(before - after), **renamed)


def delete_group(by: Account, group: Group) -> None:
    with change_by(by, require_admin):
        # On PostgreSQL this waits for a rule that is being saved with the group, and holds off later ones.
        Group.objects.select_for_update().filter(pk=group.pk).first()
        _check_unused(group)
        note("group.deleted", group, members=sorted(_member_names(group)))
        group.delete()


def _check_unused(group: Group) -> None:
    """Without its group, a rule or a pending action would let any operator approve."""
    names_it = Q(approvers=group) | Q(escalate_to=group)
    if rules := ", ".join(f"“{rule}”" for rule in Rule.objects.filter(names_it)):
        raise ValidationError(_("Change the rules that name this group first: %(rules)s.") % {"rules": rules})
    if Revision.objects.filter(names_it, action__status__in=Action.UNSTARTED).exists():
        raise ValidationError(_("Waiting actions name this group. Delete it once they have run or been rejected."))


def _member_names(group: Group) -> set[str]:
    return set(group.members.values_list("name", flat=True))
