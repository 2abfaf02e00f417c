"""What people do to memories, by hand or by importing them. Each act is kept as evidence, each change as a version."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone
from django.utils.translation import gettext as _

from memory.changes import Change, changes
from memory.digests import change_key, text_key, topic_key
from memory.entries import lifecycle, procedures, word_index
from memory.entries.lifecycle import Citation, cite
from memory.entries.scope import Scope
from memory.models import Evidence, Memory, Spent, Version
from memory.models.memory import MAX_CUE

KEPT_BESIDE = "Kept beside memory #"
RETIRED = "Retired by hand."
MAX_DEPTH = 20


@transaction.atomic
def add(kind: str, text: str, author: AbstractBaseUser, **fields: Any) -> Memory:
    """Adds an active memory, for everyone unless `fields` narrow it. A repeat updates and activates the old one."""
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
    """Changes any of Memory.EDITABLE, and `cue`. Widening a memory is an edit of its owner or task type.

    Recall betrays the words of a cue, so it does not go along to another owner unless it is given.
    """
    lifecycle.lock(memory)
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
    _require_no_duplicate(memory)
    memory.versions.create(fields=before, replaced_by_id=by.pk)
    memory.is_reworded = memory.is_reworded or memory.text != before["text"]
    _mark_curated(memory)
    if memory.status == Memory.Status.ACTIVE:
        lifecycle.make_active(memory)  # which unseats a rival in its new scope, and indexes it again
    memory.save()


def restore(version: Version, by: AbstractBaseUser) -> None:
    edit(version.memory, by, **version.values())


@transaction.atomic
def merge(duplicate: Memory, into: Memory, by: AbstractBaseUser | None) -> None:
    """Retires the duplicate, and makes its evidence count for the other."""
    if duplicate.pk == into.pk or duplicate.kind != into.kind:
        raise ValidationError(_("Only two different memories of one kind can be merged."))
    for memory in sorted([duplicate, into], key=lambda memory: memory.pk):
        lifecycle.lock(memory)
    if into.status == Memory.Status.RETIRED:
        raise ValidationError(_("Memory #%(id)d is retired. Merge into the one that stays.") % {"id": into.pk})
    copies = list(duplicate.evidence.exclude(task_id=None))
    for copy in copies:
        copy.pk, copy.memory = None, into
    into.evidence.bulk_create(copies, ignore_conflicts=True)
    into.evidence.create(author_id=by.pk if by else None, quote=f"Memory #{duplicate.pk} was merged into it.")
    duplicate.footings.update(memory=into)
    duplicate.is_curated = True
    lifecycle.make_retired(duplicate, superseded_by=into)


@transaction.atomic
def keep_both(one: Memory, other: Memory, by: AbstractBaseUser) -> None:
    """Records that two similar memories are meant to differ, so that the review queue stops pairing them."""
    older, newer = sorted([one, other], key=lambda memory: memory.pk)
    newer.evidence.create(author_id=by.pk, quote=f"{KEPT_BESIDE}{older.pk}.")


@transaction.atomic
def activate(memory: Memory, by: AbstractBaseUser) -> None:
    """Makes it active. For one that is active already, this confirms that it still holds."""
    _activate(memory, by, "Made active by hand.")


@transaction.atomic
def retire(memory: Memory, by: AbstractBaseUser) -> None:
    lifecycle.lock(memory)
    if memory.status != Memory.Status.RETIRED:
        memory.evidence.create(author_id=by.pk, quote=RETIRED, supports=False)
    _mark_curated(memory)
    lifecycle.make_retired(memory, memory.superseded_by)
    procedures.drop_amendments(memory)


@transaction.atomic
def dispute(memory: Memory, citation: Citation, comment: str) -> None:
    """Records that someone who saw it used calls it wrong. That weakens it, and puts it before the admins."""
    lifecycle.lock(memory)
    memory.is_disputed = True
    if cite(memory, citation, f"Called wrong. {comment}".strip(), supports=False) and not memory.pinned:
        lifecycle.weaken(memory)
    memory.save()


@transaction.atomic
def delete(memory: Memory, used_in: Iterable[int] = ()) -> None:
    """Deletes it. All that stays is its key, with the tasks that taught or used it and must not teach it again."""
    lifecycle.lock(memory)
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
    word_index.remove(memory)
    memory.delete()


@transaction.atomic
def rename_connection(old: str, new: str) -> None:
    """Renames a connection in the memories about it, so that they go on reaching the tasks that use it."""

    def renamed(names: Iterable[str]) -> list[str]:
        return sorted(new if name == old else name for name in names)

    lifecycle.lock_learning()
    for memory in Memory.objects.filter(needs__has_key="connections").iterator():
        if old in memory.needs["connections"]:
            for step in (step for run in memory.detail.get("runs", []) for step in run["steps"]):
                step["connections"] = renamed(step.get("connections", []))
            needs = memory.needs | {"connections": renamed(memory.needs["connections"])}
            Memory.objects.filter(pk=memory.pk).update(needs=needs, detail=memory.detail)


def unsaved(*, change: Any, **fields: Any) -> Memory:
    """A valid memory, not yet saved. A preference with a change gets the keys by which learning finds it again."""
    memory = Memory(**fields, is_curated=True)
    memory.validate()
    if memory.status not in Memory.Status.values:
        raise ValidationError(_("The status must be one of: %s.") % ", ".join(Memory.Status.values))
    if memory.taught_by_id and not (memory.kind == Memory.Kind.PREFERENCE and memory.tool):
        raise ValidationError(_("Only a preference that names a tool can have taught_by."))
    memory.key, memory.cue = text_key(memory.kind, memory.text), memory.cue[:MAX_CUE]
    if change is not None:
        if memory.kind != Memory.Kind.PREFERENCE or not memory.tool:
            raise ValidationError(_("Only a preference that names a tool can have a change."))
        checked = _change(change)
        memory.detail = checked.as_json()
        memory.key, memory.topic = change_key(memory.tool, checked), topic_key(memory.tool, checked)
    return memory


def not_yet_stored(drafts: Sequence[Memory]) -> Iterator[Memory]:
    """Those that an import adds. Texts are compared too, since no file carries a learned lesson's key."""
    stored = Memory.objects.order_by().values_list("owner", "task_type", "key", "kind", "text")
    known = {
        (Scope(owner, task_type), one)
        for owner, task_type, key, kind, text in stored.iterator()
        for one in (key, text_key(kind, text))
    }
    for memory in drafts:
        if (identity := (Scope.of(memory), memory.key)) not in known:
            known.add(identity)
            yield memory


def import_all(new: list[Memory], by: AbstractBaseUser | None) -> None:
    try:
        with transaction.atomic():
            _store(new, by)
    except IntegrityError:
        raise ValidationError(_("The import stopped, as one of these was added meanwhile. Import it again.")) from None


def _require_no_duplicate(memory: Memory) -> None:
    same = Scope.of(memory).own().filter(key=memory.key).exclude(pk=memory.pk).first()
    if same and same.status == Memory.Status.RETIRED:
        raise ValidationError(_("Retired memory #%(id)d says this there. Activate or delete it.") % {"id": same.pk})
    if same:
        raise ValidationError(_("Memory #%(id)d already says this there. Merge the two instead.") % {"id": same.pk})


def _activate(memory: Memory, by: AbstractBaseUser, quote: str) -> None:
    lifecycle.lock(memory)
    if memory.status != Memory.Status.ACTIVE:
        memory.evidence.create(author_id=by.pk, quote=quote)
    _mark_curated(memory)
    lifecycle.make_active(memory)


def _mark_curated(memory: Memory) -> None:
    memory.is_curated, memory.is_disputed, memory.reviewed_at = True, False, timezone.now()


def _change(given: Any) -> Change:
    """Reads an imported change. It must be one that an edit could have taught."""
    match given:
        case {"verb": "unset", "path": list(path)} if _taught("set", path, 0):
            return Change("unset", tuple(path), None)
        case {"verb": "set" | "add" | "remove" as verb, "path": list(path), "value": str() | int() | float() as value}:
            if taught := _taught("set" if verb == "set" else "add", path, value):
                return replace(taught, verb=verb)
    words = _("A change needs a verb (set, unset, add or remove), a path of names, and a short value of one line.")
    raise ValidationError(words)


def _taught(verb: Literal["set", "add"], path: list[Any], value: Any) -> Change | None:
    if not 0 < len(path) <= MAX_DEPTH or not all(isinstance(name, str) for name in path):
        return None
    return next(changes({}, Change(verb, tuple(path), value).apply({})), None)


def _store(new: list[Memory], by: AbstractBaseUser | None) -> None:
    active = [memory for memory in new if memory.status == Memory.Status.ACTIVE]
    for memory in active:
        memory.strength, memory.reviewed_at = lifecycle.FULL_STRENGTH, timezone.now()
        if memory.topic:  # until its rival has been retired
            memory.status = Memory.Status.CANDIDATE
    Memory.objects.bulk_create(new, batch_size=500)
    author_id = by.pk if by else None
    Evidence.objects.bulk_create([Evidence(memory=one, author_id=author_id, quote="Imported.") for one in new], 500)
    for memory in active:
        if memory.topic:
            lifecycle.lock(memory)
            lifecycle.make_active(memory)
        else:
            word_index.add(memory)
