"""The hash-chained log of decisions, and of changes to rules and accounts."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from approvals.masking import masked
from approvals.models import AuditEntry, AuditHead
from approvals.values import storable

SYSTEM = "(taskagent)"  # no account can have this name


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
