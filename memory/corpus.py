"""Stored runs as the compiler takes them. It caches its own work on those objects, so they are kept between batches."""

import json
import threading
from collections import OrderedDict
from collections.abc import Iterable
from datetime import datetime
from itertools import accumulate
from typing import Any, NamedTuple

from django.db.models import QuerySet

from memory.compiler import runs
from memory.compiler.defaults import as_given, with_defaults
from memory.models import Run
from memory.one_offs import is_stated

WINDOW = 2000
WINDOW_SIZE = 32_000_000  # characters
MAX_CACHED = 2 * WINDOW
MAX_CACHED_SIZE = 2 * WINDOW_SIZE


class Entry(NamedTuple):
    """A run as it stood at one time."""

    pk: int
    recorded_at: datetime
    size: int


class Cache:
    def __init__(self) -> None:
        self.runs: OrderedDict[Entry, runs.Run] = OrderedDict()  # the least recently used first
        self.lock = threading.Lock()

    def load(self, wanted: Iterable[Entry]) -> list[runs.Run]:
        """Oldest first."""
        ordered = sorted(set(wanted))
        with self.lock:
            rows = Run.objects.in_bulk([entry.pk for entry in ordered if entry not in self.runs])
            for entry in ordered:
                if entry not in self.runs:
                    self.runs[entry] = _pure(rows[entry.pk])
                self.runs.move_to_end(entry)
            loaded = [self.runs[entry] for entry in ordered]
            self._trim()
        return with_defaults(loaded)

    def _trim(self) -> None:
        size = sum(entry.size for entry in self.runs)
        while len(self.runs) > MAX_CACHED or size > MAX_CACHED_SIZE:
            size -= self.runs.popitem(last=False)[0].size


cache = Cache()


def entries(stored: QuerySet[Run]) -> list[Entry]:
    return [Entry(*row) for row in stored.values_list(*Entry._fields)]


def within(size: int, candidates: list[Entry]) -> list[Entry]:
    """The first of them, and as many more as fit."""
    totals = accumulate(entry.size for entry in candidates)
    return candidates[: max(1, sum(total <= size for total in totals))]


def latest(stored: QuerySet[Run], limit: int = WINDOW) -> list[Entry]:
    """Newest first."""
    return within(WINDOW_SIZE, entries(stored.order_by("-id")[:limit]))


def _pure(run: Run) -> runs.Run:
    content = json.loads(run.content)
    return runs.Run(
        id=run.pk,
        task=run.task_key,
        goal=run.goal,
        accepted=run.accepted,
        now=datetime.fromisoformat(content["now"]),
        steps=tuple(_step(step, run.goal) for step in content["steps"]),
        answer=content["answer"],
        constraints=tuple(content["constraints"]),
        task_type=run.task_type,
    )


def _step(step: dict[str, Any], goal: str) -> runs.Step:
    preferred = tuple(step.get("preferred", ()))
    defaults = {tuple(path): default for path, default in step.get("defaults", ())}
    found = runs.Step(step["tool"], step["args"], step["result"], step["error"], step["read_only"], preferred, defaults)
    return as_given(found, lambda value: is_stated(value, goal)) if "__" in found.tool else found
