"""One description of some marks gives both their total and their list, which is why the two agree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum

from taskagent.insights.models import AMOUNTS, ANY, WAITS, Mark, Measure, Part, Tally

MAX_SPANS = 13
BY_WEEK = (Measure.TASK, Measure.ASK, Measure.CORRECTION, Measure.MISTAKE, Measure.DRIVER)


class Total(NamedTuple):
    rows: int = 0
    microseconds: int = 0
    tokens: int = 0
    microdollars: int = 0


@dataclass(frozen=True)
class Period:
    """Whole weeks, and whose tasks."""

    last: date  # a Monday
    weeks: int
    agent: int = ANY
    type: int = ANY

    @property
    def first(self) -> date:
        return self.last - timedelta(weeks=self.weeks - 1)

    @property
    def last_day(self) -> date:
        return self.last + timedelta(days=6)

    def spans(self) -> Iterator["Period"]:
        """Its weeks, oldest first. Those of a long period are taken a few together."""
        length = ceil(self.weeks / MAX_SPANS)
        for back in reversed(range(0, self.weeks, length)):
            yield replace(self, last=self.last - timedelta(weeks=back), weeks=min(length, self.weeks - back))


@dataclass(frozen=True)
class Selection:
    period: Period
    measure: str
    parts: tuple[str, ...] = ()  # none, for all
    label: str = ""

    def marks(self) -> QuerySet[Mark]:
        period = self.period
        lookups: dict[str, Any] = {"agent_id": period.agent, "type_id": period.type}
        lookups |= {"label": self.label or ANY, "part__in": self.parts or ANY}
        marks = Mark.objects.filter(measure=self.measure, week__range=(period.first, period.last))
        return marks.filter(**{name: value for name, value in lookups.items() if value != ANY})


class Sheet:
    """A period's tallies, read with two queries. Shorter periods within it are known for the measures in BY_WEEK."""

    def __init__(self, period: Period) -> None:
        self.period = period
        weeks = (period.first, period.last)
        self._tallies = Tally.objects.filter(agent_id=period.agent, type_id=period.type, week__range=weeks, count__gt=0)

    def total(self, selection: Selection) -> Total:
        if selection.measure in BY_WEEK and not selection.label:
            first, last = selection.period.first, selection.period.last
            groups = [parts for week, parts in self._by_week[selection.measure].items() if first <= week <= last]
        else:
            labels = self._by_label[selection.measure]
            groups = [labels.get(selection.label, {})] if selection.label else list(labels.values())
        wanted = selection.parts
        totals = (total for parts in groups for part, total in parts.items() if not wanted or part in wanted)
        return Total(*map(sum, zip(*totals, strict=True)))

    def totals(self, measure: str, *parts: str) -> dict[str, Total]:
        """By label, for those that have any."""
        totals = {label: self.total(Selection(self.period, measure, parts, label)) for label in self._by_label[measure]}
        return {label: total for label, total in sorted(totals.items()) if total.rows}

    def wait_at(self, share: float) -> int:
        """The length that this share of waits did not exceed. The tallies say which bucket to look in."""
        rank = ceil(share * self.total(Selection(self.period, Measure.WAIT)).rows)
        shortest = 0.0
        for part, limit in WAITS.items():
            bucket = Selection(self.period, Measure.WAIT, (part,))
            rows = self.total(bucket).rows
            if 0 < rank <= rows:
                lengths = bucket.marks().filter(microseconds__gte=shortest * 10**6).order_by("microseconds")
                return next(iter(lengths.values_list("microseconds", flat=True)[rank - 1 : rank]), 0)
            rank, shortest = rank - rows, limit
        return 0

    @cached_property
    def _by_week(self) -> dict[str, dict[date, dict[str, Total]]]:
        return _grouped(self._tallies.filter(measure__in=BY_WEEK), "week")

    @cached_property
    def _by_label(self) -> dict[str, dict[str, dict[str, Total]]]:
        """Without mistakes' first times, of which there may be any number."""
        return _grouped(self._tallies.exclude(part=Part.FIRST), "label")


def _grouped(tallies: QuerySet[Tally], column: str) -> dict[str, dict[Any, dict[str, Total]]]:
    groups: dict[str, dict[Any, dict[str, Total]]] = defaultdict(dict)
    rows = tallies.values_list("measure", column, "part").annotate(*(Sum(name) for name in ("count", *AMOUNTS)))
    for measure, key, part, *sums in rows:
        groups[measure].setdefault(key, {})[part] = Total(*sums)
    return groups
