"""Storing finished runs. Whatever changes a run puts it before the compiler again."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone

from memory.models import Run

REVISABLE = ("accepted", "obstacle", "content", "size", "task_type", "model_calls", "input_tokens", "output_tokens")


@transaction.atomic
def record(runs: Sequence[Run]) -> list[Run]:
    """Stores unsaved runs, and returns those that were new. A known one takes the place of its earlier self."""
    by_key = {run.key: run for run in runs}
    known = Run.objects.in_bulk(by_key, field_name="key")
    for key, stored in known.items():
        if _differs(by_key[key], stored):
            revise(stored, **{name: getattr(by_key[key], name) for name in REVISABLE})
    new = [run for key, run in by_key.items() if key not in known]
    now = timezone.now()
    for run in new:
        run.recorded_at = now
    return Run.objects.bulk_create(new, batch_size=200, ignore_conflicts=True)


def revise(run: Run, **fields: Any) -> None:
    Run.objects.filter(pk=run.pk).update(**fields, recorded_at=timezone.now(), is_pending=True, attempts=0)


def _differs(run: Run, stored: Run) -> bool:
    """An imported run's key stands for its content, but for a time that was left to default."""
    has_new_content = run.task_id is not None and run.content != stored.content
    return has_new_content or (run.accepted, run.obstacle) != (stored.accepted, stored.obstacle)
