"""Stores, reads and drops kept records. They are the user's data, so nothing else holds a copy of them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import Error, transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.encryption import decrypt_large, digest_key_marker, encrypt_large
from approvals.models import Action
from approvals.phrases import restored, say, with_masks, wording_of
from approvals.undoability import Extent, Undoability, except_for
from approvals.values import fingerprint
from taskagent.lanes import waiting
from taskagent.tasks.models import Event, KeptData, KeptRecord, Step
from taskagent.tools.errors import ToolError
from taskagent.tools.undo.record import Fate, Item, NotKept, Record

OUTCOME = "outcome"  # a field of an undo's result
MAX_LATER_UNDOS = 50  # as many as one task holds
EXPIRED = say("What was recorded for an undo has expired.")
UNREADABLE = say("What was recorded for an undo was stored under another secret key.")
TRIED_BEFORE = say("An earlier attempt gave no answer, and whatever that one changed will stay.")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sealed:
    """A record that is ready to be stored."""

    kind: str
    content: bytes = field(repr=False)
    undoability: Undoability


class Keeper:
    """Keeps the record of one attempt at a step, for its tool. It remembers what it kept."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.kept: Undoability | None = None

    def __call__(self, record: Record) -> None:
        if not (settings.UNDO_DAYS and is_promised(self.step)):
            return
        sealed = seal(record)
        try:
            self.kept = store(self.step, sealed)
        except Error as error:  # its text may quote the statement
            logger.warning("The record of step %s could not be stored: %s", self.step.pk, type(error).__name__)
            raise NotKept(say("What an undo would need could not be stored.")) from None
        finally:
            with waiting():  # which closes our connection, as the tool goes on to wait for its own
                pass


def is_promised(step: Step) -> bool:
    """Whether its card promises a record. No other step has one, so no other costs a query."""
    return not step.action.only_reads and step.action.revision.undoability.extent != Extent.NOT


def seal(record: Record) -> Sealed:
    """The slow part of storing a record, for before a lock."""
    return Sealed(record.kind, encrypt_large(record.content), record.undoability)


@transaction.atomic
def store(step: Step, sealed: Sealed) -> Undoability:
    """Stores the record in place of the step's last one, and returns how much it allows."""
    attempt, allows = step.action.attempts, sealed.undoability
    if attempt > 1 and allows.extent != Extent.NOT and step.events.filter(kind=Event.Kind.UNKNOWN).exists():
        allows = except_for([*allows.gaps, TRIED_BEFORE])
    gaps = [[gap, wording_of(gap)] for gap in map(with_masks, map(step.task.config.scrub, allows.gaps))]
    values = {"attempt": attempt, "kind": sealed.kind, "extent": allows.extent, "gaps": gaps, "is_dropped": False}
    values |= {"key_marker": digest_key_marker(), "created_at": timezone.now()}
    kept, is_new = KeptRecord.objects.select_for_update().get_or_create(step_id=step.pk, defaults=values)
    if kept.attempt > attempt:
        raise NotKept(say("Another worker has taken over the call."))
    if not is_new:
        KeptRecord.objects.filter(pk=step.pk).update(**values)
        KeptData.objects.filter(record=kept).delete()
    if allows.extent != Extent.NOT:
        KeptData.objects.create(record=kept, name=KeptData.CONTENT, sealed=sealed.content)
    return allows


def discard(step: Step) -> None:
    """Removes the record of this attempt, whose change was not made after all."""
    KeptRecord.objects.filter(step=step, attempt=step.action.attempts).delete()


def kept_for(step: Step) -> KeptRecord | None:
    """For a list, use `state.PREFETCH`."""
    return getattr(step, "kept", None) if is_promised(step) else None


def load(step: Step) -> Record:
    """Raises ToolError if there is none to be had."""
    found = KeptData.objects.filter(record=step.pk, name=KeptData.CONTENT).select_related("record").first()
    if found is None or found.record.has_expired:
        raise ToolError(EXPIRED)
    if found.record.is_unreadable:
        raise ToolError(UNREADABLE)
    return Record(found.record.kind, decrypt_large(bytes(found.sealed)), found.record.undoability)


def inexact_undos_since(original: Step) -> Iterator[Record]:
    """The records of the latest undos in the same place that came out otherwise than they were planned."""
    later = Step.objects.filter(
        action__undoes__isnull=False, kept__extent=Extent.PARTLY, kept__created_at__gt=original.action.started_at
    )
    for step in later.with_actions().order_by("-pk")[:MAX_LATER_UNDOS]:
        if outcome_of(step.action) and step.action.revision.destination == original.action.revision.destination:
            with suppress(ToolError):
                yield load(step)


def keep_items(original: Step, preview: Mapping[str, Any], items: Sequence[Item]) -> None:
    """Keeps what the card with this preview lists. A later look with the same preview refreshes its conflicts."""
    listed = [asdict(item) | {"why": [item.why, wording_of(item.why)]} for item in items]
    sealed = encrypt_large(original.task.config.scrub(listed))
    with transaction.atomic():
        if KeptRecord.objects.select_for_update().filter(pk=original.pk, is_dropped=False).exists():
            row = KeptData(record_id=original.pk, name=_name_of(preview), sealed=sealed)
            same = ["record", "name"]
            KeptData.objects.bulk_create([row], update_conflicts=True, unique_fields=same, update_fields=["sealed"])


def outcome_of(undo: Action) -> dict[str, Any] | None:
    """What a call of `undo` did, in the form of its preview, if a constraint or a trigger made that differ."""
    is_done = undo.status == Action.Status.SUCCEEDED and isinstance(undo.result, dict)
    return undo.result.get(OUTCOME) if is_done else None


def items_of(undo: Step) -> list[Item] | None:
    """What a call of `undo` would restore or leave, or did. None once its record has gone.

    Show them only to those who may see the task, and store them nowhere.
    """
    preview = outcome_of(undo.action) or undo.action.revision.exact.preview
    if not (undo.action.undoes_id and preview):
        return None
    data = KeptData.objects.filter(record__step__action=undo.action.undoes_id, name=_name_of(preview))
    found = data.select_related("record").first()
    if found is None or found.record.has_expired or (listed := decrypt_large(bytes(found.sealed))) is None:
        return None
    return [
        Item(**one | {"fate": Fate(one["fate"]), "cells": list(map(tuple, one["cells"])), "why": restored(*one["why"])})
        for one in listed
    ]


def expired_records() -> QuerySet[KeptRecord]:
    kept_since = timezone.now() - timedelta(days=settings.UNDO_DAYS)
    return KeptRecord.objects.filter(is_dropped=False, created_at__lte=kept_since).order_by("created_at")


@transaction.atomic
def drop_record(step_id: int) -> None:
    """The job that deletes the data of a record that has expired."""
    if expired_records().filter(pk=step_id).update(is_dropped=True):
        KeptData.objects.filter(record=step_id).delete()


def _name_of(preview: Mapping[str, Any]) -> str:
    return fingerprint("", preview)
