"""What people do to memories. Each act is kept as evidence, and each change as a version."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone
from django.utils.translation import gettext as _

from memory import index, procedures, standing
from memory.evidence import Citation, cite
from memory.keys import text_key
from memory.models import Evidence, Memory, Spent, Version
from memory.scope import Scope

KEPT_BESIDE = "Kept beside memory #"


@transaction.atomic
def add(kind: str, text: str, author: AbstractBaseUser, **fields: Any) -> Memory:
    """Active, and shared unless `fields` narrow it. A repeat gives the existing one, active and with what is new."""
    draft = Memory(kind=kind, text=text.strip(), **fields)
    draft.key = text_key(kind, draft.text)
    draft.validate()
    defaults = {"kind": kind, **draft.snapshot()}
    memory, is_new = Scope.of(draft).own().get_or_create(key=draft.key, defaults=defaults)
    if not is_new and (given := {name: value for name, value in fields.items() if value}):
        edit(memory, author, **given)
    _activate(memory, author, "Added by hand." if is_new else "Added again by hand.")
    return memory


@transaction.atomic
def edit(memory: Memory, by: AbstractBaseUser, **fields: Any) -> None:
    """Takes any of Memory.EDITABLE, and `cue`. Widening it is an edit of its owner or task type.

    Recall betrays the words of a cue, so it does not go along to another owner unless it is given.
    """
    standing.lock(memory)
    before, cue = memory.snapshot(), memory.cue
    if memory.owner_id not in (None, fields.get("owner_id", memory.owner_id)):
        memory.cue = ""
    for name, value in fields.items():
        setattr(memory, name, value.strip() if name == "text" else value)
    memory.validate()
    if (memory.snapshot(), memory.cue) == (before, cue):
        return
    if memory.key == text_key(memory.kind, before["text"]):  # a learned one keeps the key by which a repeat finds it
        memory.key = text_key(memory.kind, memory.text)
    if memory.change and memory.tool != before["tool"]:
        raise ValidationError(_("A learned preference keeps the tool that it was learned for."))
    _require_no_twin(memory)
    memory.versions.create(fields=before, replaced_by_id=by.pk)
    memory.is_reworded = memory.is_reworded or memory.text != before["text"]
    _mark(memory)
    if memory.status == Memory.Status.ACTIVE:
        standing.make_active(memory)  # which unseats a rival in its new scope, and indexes it again
    memory.save()


def restore(version: Version, by: AbstractBaseUser) -> None:
    edit(version.memory, by, **version.values())


@transaction.atomic
def merge(duplicate: Memory, into: Memory, by: AbstractBaseUser | None) -> None:
    """The duplicate is retired, and its evidence also counts for the other."""
    if duplicate.pk == into.pk or duplicate.kind != into.kind:
        raise ValidationError(_("Only two different memories of one kind can be merged."))
    for memory in sorted([duplicate, into], key=lambda memory: memory.pk):
        standing.lock(memory)
    if into.status == Memory.Status.RETIRED:
        raise ValidationError(_("Memory #%(id)d is retired. Merge into the one that stays.") % {"id": into.pk})
    copies = list(duplicate.evidence.exclude(task_id=None))
    for copy in copies:
        copy.pk, copy.memory = None, into
    into.evidence.bulk_create(copies, ignore_conflicts=True)
    into.evidence.create(author_id=by.pk if by else None, quote=f"Memory #{duplicate.pk} was merged into it.")
    duplicate.footings.update(memory=into)
    duplicate.is_curated = True
    standing.make_retired(duplicate, superseded_by=into)


@transaction.atomic
def keep_both(one: Memory, other: Memory, by: AbstractBaseUser) -> None:
    """Two that read alike are meant to differ, so the review queue stops pairing them."""
    older, newer = sorted([one, other], key=lambda memory: memory.pk)
    newer.evidence.create(author_id=by.pk, quote=f"{KEPT_BESIDE}{older.pk}.")


@transaction.atomic
def activate(memory: Memory, by: AbstractBaseUser) -> None:
    """For one that is active already, this confirms that it still holds."""
    _activate(memory, by, "Made active by hand.")


@transaction.atomic
def retire(memory: Memory, by: AbstractBaseUser) -> None:
    standing.lock(memory)
    if memory.status != Memory.Status.RETIRED:
        memory.evidence.create(author_id=by.pk, quote="Retired by hand.", supports=False)
    _mark(memory)
    standing.make_retired(memory, memory.superseded_by)
    procedures.drop_amendments(memory)


@transaction.atomic
def dispute(memory: Memory, citation: Citation, comment: str) -> None:
    """Someone who saw it used says that it is wrong. It counts against it, and puts it before the admins."""
    standing.lock(memory)
    memory.is_disputed = True
    if cite(memory, citation, f"Called wrong. {comment}".strip(), supports=False) and not memory.pinned:
        standing.weaken(memory)
    memory.save()


@transaction.atomic
def delete(memory: Memory, used_in: Iterable[int] = ()) -> None:
    """All that stays is a hash, with the tasks that must not teach it again: its evidence, and those it was used in."""
    standing.lock(memory)
    procedures.drop_amendments(memory)
    tasks = {
        *used_in,
        *memory.evidence.values_list("task_id", flat=True),
        *(run["task"] for run in memory.detail.get("runs", [])),
    }
    Spent.objects.bulk_create([Spent(key=memory.key, task_id=task) for task in tasks if task], ignore_conflicts=True)
    originals = memory.evidence.filter(**{name: OuterRef(name) for name in ("task_id", "quote", "created_at")})
    merged_copies = Evidence.objects.filter(Exists(originals), task_id__in=memory.evidence.values("task_id"))
    merged_copies.exclude(memory=memory).update(quote="Evidence for a memory that has been deleted.")
    index.remove(memory)
    memory.delete()


@transaction.atomic
def rename_connection(old: str, new: str) -> None:
    """What was learned about it goes on reaching the tasks that can use it."""

    def renamed(names: Iterable[str]) -> list[str]:
        return sorted(new if name == old else name for name in names)

    standing.take_turn()
    for memory in Memory.objects.filter(needs__has_key="connections").iterator():
        if old in memory.needs["connections"]:
            for step in (step for run in memory.detail.get("runs", []) for step in run["steps"]):
                step["connections"] = renamed(step.get("connections", []))
            needs = memory.needs | {"connections": renamed(memory.needs["connections"])}
            Memory.objects.filter(pk=memory.pk).update(needs=needs, detail=memory.detail)


def _require_no_twin(memory: Memory) -> None:
    twin = Scope.of(memory).own().filter(key=memory.key).exclude(pk=memory.pk).first()
    if twin and twin.status == Memory.Status.RETIRED:
        raise ValidationError(_("Retired memory #%(id)d says this there. Activate or delete it.") % {"id": twin.pk})
    if twin:
        raise ValidationError(_("Memory #%(id)d already says this there. Merge the two instead.") % {"id": twin.pk})


def _activate(memory: Memory, by: AbstractBaseUser, quote: str) -> None:
    standing.lock(memory)
    if memory.status != Memory.Status.ACTIVE:
        memory.evidence.create(author_id=by.pk, quote=quote)
    _mark(memory)
    standing.make_active(memory)


def _mark(memory: Memory) -> None:
    memory.is_curated, memory.is_disputed, memory.reviewed_at = True, False, timezone.now()
