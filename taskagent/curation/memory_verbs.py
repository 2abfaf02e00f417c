"""What people do to memories. Each verb checks who asks, changes the memory, tells open pages, and is audited.

The audit log cannot forget, so it gets a memory's number and never its words.
"""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from approvals import audit
from approvals.errors import Conflict
from memory.digests import digest
from memory.entries import curation, lifecycle, teaching
from memory.entries.scope import Scope
from memory.models import Memory, Version
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_admin
from taskagent.tasks.models import Task, TaskType
from taskagent.tasks.verbs.brief import MAX_TYPE_NAME


@transaction.atomic
def add(kind: str, text: str, by: Account, **fields: Any) -> Memory:
    require_admin(by)
    memory = curation.add(kind, text, by, **_with_known_type(fields))
    _announce(by, "added", memory)
    return memory


@transaction.atomic
def edit(memory: Memory, by: Account, *, seen: str | None = None, **fields: Any) -> None:
    """Changes its fields, unless it has changed since the editor saw it with the stamp `seen`."""
    require_admin(by)
    lifecycle.lock(memory)
    if seen is not None and seen != stamp_of(memory):
        raise Conflict(_("It has changed since you opened it. Save again to replace it with yours."))
    before, scope = memory.snapshot(), Scope.of(memory)
    curation.edit(memory, by, **_with_known_type(fields))
    changed = [name.removesuffix("_id") for name, value in memory.snapshot().items() if value != before[name]]
    is_widened = _announce_widening(by, memory, scope)
    if changed := [name for name in changed if not (is_widened and name in ("owner", "task_type"))]:
        _announce(by, "edited", memory, fields=changed)


@transaction.atomic
def widen(
    memory: Memory, by: Account, *, everyone: bool, all_types: bool, seen: str | None = None, **words: str
) -> None:
    """Gives it to everyone, or to all task types. `words` may replace its learned `text` and `cue`."""
    require_admin(by)
    lifecycle.lock(memory)
    if seen is not None and seen != stamp_of(memory):
        raise Conflict(_("It has changed since you opened it. Look at it again."))
    wider = Scope(None if everyone else memory.owner_id, "" if all_types else memory.task_type)
    if wider == Scope.of(memory):
        raise ValidationError(_("Choose whom else it is for: everyone, or all task types."))
    edit(memory, by, seen=None, owner_id=wider.owner_id, task_type=wider.task_type, **words)


@transaction.atomic
def restore(version: Version, by: Account) -> None:
    require_admin(by)
    lifecycle.lock(version.memory)
    scope = Scope.of(version.memory)
    curation.restore(version, by)
    _announce_widening(by, version.memory, scope)
    _announce(by, "restored", version.memory, version=version.pk)


@transaction.atomic
def activate(memory: Memory, by: Account) -> None:
    require_admin(by)
    curation.activate(memory, by)
    _announce(by, "activated", memory)


@transaction.atomic
def retire(memory: Memory, by: Account) -> None:
    if not may_retire(memory, by):
        raise PermissionDenied(_("You can drop only your own preferences."))
    curation.retire(memory, by)
    _announce(by, "retired", memory)


@transaction.atomic
def acknowledge(memory: Memory, by: Account) -> None:
    """Lets a preference stay that someone else asked for in one's own tasks."""
    if memory.owner_id != by.pk:
        raise PermissionDenied(_("You can keep only your own preferences."))
    if not teaching.new_to(by.pk).filter(pk=memory.pk).exists():
        raise Conflict(_("It has been kept or retired meanwhile."))
    teaching.acknowledge(memory)
    _announce(by, "acknowledged", memory)


@transaction.atomic
def merge(duplicate: Memory, into: Memory, by: Account) -> None:
    require_admin(by)
    was_active = duplicate.status == Memory.Status.ACTIVE
    curation.merge(duplicate, into, by)
    if was_active:  # or merging into a candidate would take both out of use
        curation.activate(into, by)
    if was_active and duplicate.pinned:
        curation.edit(into, by, pinned=True)
    _announce(by, "merged", duplicate, into=into.pk)


@transaction.atomic
def keep_both(one: Memory, other: Memory, by: Account) -> None:
    require_admin(by)
    curation.keep_both(one, other, by)
    _announce(by, "kept", one, beside=other.pk)


@transaction.atomic
def delete(memory: Memory, by: Account) -> None:
    require_admin(by)
    gone = Memory(pk=memory.pk, kind=memory.kind)
    used = Task.objects.filter(Q(recalled=memory) | Q(steps__preferences=memory))
    curation.delete(memory, used.values_list("pk", flat=True))
    _announce(by, "deleted", gone)


def may_retire(memory: Memory, account: Account) -> bool:
    return account.is_admin or (memory.kind == Memory.Kind.PREFERENCE and memory.owner_id == account.pk)


def stamp_of(memory: Memory) -> str:
    return digest([str(value) for value in memory.snapshot().values()])


def known_type(name: str) -> str:
    """The name as tasks will spell it. The type is added if it is new."""
    return str(TaskType.named(checked_type_name(name)) or "")


def checked_type_name(name: str) -> str:
    if len(name) > MAX_TYPE_NAME:
        raise ValidationError(_("A task type can have at most %d characters.") % MAX_TYPE_NAME)
    return " ".join(name.split())


def _with_known_type(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: known_type(value) if name == "task_type" else value for name, value in fields.items()}


def _announce_widening(by: Account, memory: Memory, before: Scope) -> bool:
    """Audits the change if it now reaches a task that it did not reach before, and says whether it does."""
    is_widened = before not in Scope.of(memory).outwards()
    if is_widened:
        _announce(by, "widened", memory, before=_in_words(before), after=_in_words(Scope.of(memory)))
    return is_widened


def _in_words(scope: Scope) -> str:
    owner = Account.objects.get(pk=scope.owner_id) if scope.owner_id else "everyone"
    return f"{owner}, {scope.task_type or 'all task types'}"


def _announce(by: Account, act: str, memory: Memory, **data: Any) -> None:
    live.push("memory")
    audit.append(by, f"memory.{act}", f"{memory.kind} #{memory.pk}", **data)
