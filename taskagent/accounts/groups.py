from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts.changes import change_by
from taskagent.accounts.models import Account, Group, Role
from taskagent.accounts.names import save_named
from taskagent.accounts.people import require_admin


def save_group(by: Account, group: Group, name: str, members: Collection[Account]) -> None:
    with change_by(by, require_admin):
        if any(member.role == Role.AGENT for member in members):
            raise ValidationError({"members": _("Only people can be in a group.")})
        group.name = name
        save_named(group)
        group.members.set(members)


def delete_group(by: Account, group: Group) -> None:
    with change_by(by, require_admin):
        group.delete()
