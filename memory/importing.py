"""Memories that come from elsewhere: all of them are added, or none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from memory import index, standing
from memory.changes import Change, changes
from memory.keys import change_key, text_key, topic_key
from memory.models import Evidence, Memory
from memory.scope import Scope

MAX_DEPTH = 20
MAX_CUE = 500


def draft(*, change: Any, **fields: Any) -> Memory:
    """A valid memory, not yet saved. A preference with a change gets the keys by which learning finds it again."""
    memory = Memory(**fields, is_curated=True)
    memory.validate()
    if memory.status not in Memory.Status.values:
        raise ValidationError(_("The status must be one of: %s.") % ", ".join(Memory.Status.values))
    memory.key, memory.cue = text_key(memory.kind, memory.text), memory.cue[:MAX_CUE]
    if change is not None:
        if memory.kind != Memory.Kind.PREFERENCE or not memory.tool:
            raise ValidationError(_("Only a preference that names a tool can have a change."))
        checked = _change(change)
        memory.detail = checked.as_json()
        memory.key, memory.topic = change_key(memory.tool, checked), topic_key(memory.tool, checked)
    return memory


def add_all(drafts: Sequence[Memory], by: AbstractBaseUser | None) -> list[Memory]:
    """Returns those that were new. A memory that is here already stays as it is, even if it is retired."""
    new = list(_unknown(drafts))
    try:
        with transaction.atomic():
            _store(new, by)
    except IntegrityError:
        raise ValidationError(_("Nothing was imported: one of these was added meanwhile. Try again.")) from None
    return new


def _change(given: Any) -> Change:
    """Only what an edit could have taught: it must come back from the edit that it would make."""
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


def _unknown(drafts: Sequence[Memory]) -> Iterator[Memory]:
    """A learned lesson or procedure has a key that no file carries, so texts are compared too."""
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


def _store(new: list[Memory], by: AbstractBaseUser | None) -> None:
    active = [memory for memory in new if memory.status == Memory.Status.ACTIVE]
    for memory in active:
        memory.strength, memory.reviewed_at = standing.FULL_STRENGTH, timezone.now()
        if memory.topic:  # until its rival has been retired
            memory.status = Memory.Status.CANDIDATE
    Memory.objects.bulk_create(new, batch_size=500)
    author_id = by.pk if by else None
    Evidence.objects.bulk_create([Evidence(memory=one, author_id=author_id, quote="Imported.") for one in new], 500)
    for memory in active:
        if memory.topic:
            standing.lock(memory)
            standing.make_active(memory)
        else:
            index.add(memory)
