"""The contents of files that nothing names any longer."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from approvals.models import Revision
from taskagent.tasks.models import Schedule, Task, Template
from taskagent.tasks.uploads import TICKET_LIFE
from taskagent.tools.models import Blob, File, FormerFile

# Whoever stores a blob or issues a ticket for it renews it, and may name it only later.
GRACE = TICKET_LIFE + Blob.RENEWED_EVERY + timedelta(hours=1)
BATCH = 10  # of up to 25 MB each


def count_blobs() -> Counter[str]:
    return Counter(files=len(_unused()))


def remove_blobs() -> Iterator[Counter[str]]:
    unused = sorted(_unused())
    for start in range(0, len(unused), BATCH):
        with transaction.atomic():
            locked = _idle().filter(pk__in=unused[start : start + BATCH]).select_for_update(skip_locked=True)
            count = Blob.objects.filter(pk__in=list(locked.values_list("pk", flat=True))).only("pk").delete()[0]
        yield Counter(files=count)


def _idle() -> QuerySet[Blob]:
    in_a_folder = Exists(File.objects.filter(blob=OuterRef("pk")))
    was_in_a_folder = Exists(FormerFile.objects.filter(blob=OuterRef("pk")))
    return Blob.objects.filter(~in_a_folder, ~was_in_a_folder, renewed_at__lt=timezone.now() - GRACE)


def _unused() -> set[str]:
    idle = set(_idle().values_list("pk", flat=True))
    return idle and idle.difference(_mentioned())


def _mentioned() -> Iterator[str]:
    """The hashes in JSON, which no foreign key guards."""
    for brief in (Task, Template, Schedule):
        yield from _hashes(brief._default_manager.all(), "attachments", having=":")
    yield from _hashes(Revision.objects.all(), "files", having=":")
    yield from _hashes(Revision.objects.all(), "preview", having='"sha256"')


def _hashes(rows: QuerySet[Any], column: str, *, having: str) -> Iterator[str]:
    texts = rows.order_by().annotate(json=Cast(column, TextField())).filter(json__contains=having)
    for text in texts.values_list("json", flat=True).iterator():
        yield from re.findall(r'"([0-9a-f]{64})"', text)
