"""The hash-chained log of decisions, and of changes to rules and accounts."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.masking import masked
from approvals.models import AuditEntry, AuditHead
from approvals.values import storable

SYSTEM = "(taskagent)"  # no account can have this name
BATCH = 500


class Broken(ValidationError):
    """Names the first entry that is not as it was appended."""


def append(actor: object, kind: str, subject: object, /, **data: Any) -> AuditEntry:
    """Call it last in the transaction of the change: every appender queues on one row, which must be the last lock."""
    with transaction.atomic(savepoint=False):
        head = AuditHead.objects.select_for_update().get_or_create(pk=1)[0]
        entry = AuditEntry(
            seq=head.seq + 1,
            at=timezone.now(),
            actor=str(actor or SYSTEM),
            kind=kind,
            subject=masked(storable(str(subject)))[:300],
            data=masked(storable(data)),
            previous=head.digest,
        )
        head.seq = entry.seq
        head.digest = entry.digest = entry.expected_digest()
        entry.save()
        head.save()
    return entry


def head() -> AuditHead:
    return AuditHead.objects.first() or AuditHead()


def stream(entries: QuerySet[AuditEntry]) -> Iterator[AuditEntry]:
    """Oldest first. No cursor stays open, so a slow reader holds nothing up."""
    after = -1
    while batch := list(entries.filter(seq__gt=after).order_by("seq")[:BATCH]):
        yield from batch
        after = batch[-1].seq


def verify(earlier_head: str = "") -> AuditHead:
    """Returns the head, or raises Broken.

    Whoever can write to the database can also work the chain out anew. Only a head kept elsewhere shows that.
    """
    newest = AuditEntry.objects.values_list("seq", flat=True).last() or 0  # before the head, which only moves on
    stored, reached = head(), AuditHead()
    is_found = earlier_head in ("", reached.digest)
    for entry in stream(AuditEntry.objects.filter(seq__lte=stored.seq)):
        _check_link(reached, entry)
        reached.seq, reached.digest = entry.seq, entry.digest
        is_found = is_found or entry.digest == earlier_head
    _check_end(reached, stored, newest)
    if not is_found:
        raise Broken(_("No entry has the head that you gave. Since then the log was cut off, rewritten or restored."))
    return stored


def _check_link(last: AuditHead, entry: AuditEntry) -> None:
    is_sound, follows = entry.digest == entry.expected_digest(), entry.previous == last.digest
    if not follows and AuditEntry.objects.filter(seq__gt=entry.seq, previous=last.digest).exists():
        raise Broken(_("Entry %d is out of order.") % (last.seq + 1))
    if entry.seq > last.seq + 1:
        raise Broken(_("Entry %d was removed.") % (last.seq + 1))
    if not is_sound:
        raise Broken(_("Entry %d was changed.") % entry.seq)
    if not follows:  # each is sound by itself, so the earlier one was given a new digest
        raise Broken(_("Entry %d was changed.") % max(last.seq, 1))


def _check_end(reached: AuditHead, stored: AuditHead, newest: int) -> None:
    if reached.seq < stored.seq:
        words = _("Entry %(first)d was cut off the end. The log should run to entry %(last)d.")
        raise Broken(words % {"first": reached.seq + 1, "last": stored.seq})
    if reached.digest != stored.digest:
        raise Broken(_("Entry %d was changed.") % reached.seq)
    if newest > stored.seq:
        raise Broken(_("Entry %d lies past the head of the log.") % (stored.seq + 1))
