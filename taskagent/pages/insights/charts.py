"""The geometry of charts. Widths are percentages and heights are pixels, so text keeps its size on any screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from taskagent.insights.selection import Period
from taskagent.pages.insights.figures import Figure, Figures
from taskagent.pages.insights.forms import today

BASELINE, TALLEST, LEAST = 132, 110, 2
MAX_RANKED = 8


class Series(NamedTuple):
    name: str
    tone: str
    figure: Callable[[Period], Figure]


class Bar(NamedTuple):
    series: Series
    figure: Figure
    y: int
    height: int


class Column(NamedTuple):
    name: str
    tick: str
    x: str
    middle: str
    bars: list[Bar]
    top: Figure | None
    top_y: int
    cells: list[Figure]
    is_unfinished: bool


@dataclass
class Columns:
    """Stacked bars over time. `top` is written above each stack, and `context` is added to the table."""

    title: str
    period: Period
    series: Sequence[Series]
    top: Series
    context: Sequence[Series] = ()
    columns: list[Column] = field(init=False)

    def __post_init__(self) -> None:
        spans = list(self.period.spans())
        stacks = [[one.figure(span) for one in self.series] for span in spans]
        self._pitch = 100 / len(spans)
        self._width = min(self._pitch * 0.62, 14)
        self._scale = TALLEST / (max(sum(figure.value for figure in stack) for stack in stacks) or 1)
        self.columns = [self._column(place, *one) for place, one in enumerate(zip(spans, stacks, strict=True))]

    @property
    def width(self) -> str:
        return f"{self._width:.2f}%"

    @property
    def headings(self) -> list[str]:
        return [one.name for one in (*self.context, *self.series)]

    def _column(self, place: int, span: Period, stack: list[Figure]) -> Column:
        bars, y = [], BASELINE
        for series, figure in zip(self.series, stack, strict=True):
            if figure.value:
                height = max(round(figure.value * self._scale), LEAST)
                bars.append(Bar(series, figure, y := y - height, height))
        cells = [*(one.figure(span) for one in self.context), *stack]
        top = self.top.figure(span) if any(cell.value for cell in cells) else None
        middle = (place + 0.5) * self._pitch
        tick = date_format(span.first, _("j M"))
        x, is_unfinished = f"{middle - self._width / 2:.2f}%", span.last_day >= today()
        name = _("%(days)s, so far") % {"days": days_of(span)} if is_unfinished else days_of(span)
        return Column(name, tick, x, f"{middle:.2f}%", bars, top, y - 6, cells, is_unfinished)


class Segment(NamedTuple):
    name: str
    tone: str
    figure: Figure
    x: str
    width: str


class Line(NamedTuple):
    """A row of a ranking. `stack` is its bar: each segment's name, tone and figure."""

    name: str
    stack: Sequence[tuple[str, str, Figure]]
    cells: Sequence[Figure]
    url: str = ""
    note: str = ""


@dataclass
class Ranking:
    """A table with a bar in each row. `whole` is all that it is about, including rows that were left out."""

    subject: str
    headings: Sequence[str]
    lines: Sequence[Line]
    whole: Figures | None = None

    def rows(self) -> list[tuple[Line, list[Segment]]]:
        longest = max((sum(figure.value for *_, figure in line.stack) for line in self.lines), default=0)
        return [(line, _segments(line, 100 / (longest or 1))) for line in self.lines]

    @property
    def is_cut(self) -> bool:
        return self.whole is not None and len(self.whole.totals()) > len(self.lines)

    def legend(self) -> list[tuple[str, str]]:
        stack = self.lines[0].stack
        return [(name, tone) for name, tone, _figure in stack] if len(stack) > 1 else []


def days_of(period: Period) -> str:
    first, last = date_format(period.first, _("j M")), date_format(period.last_day, _("j M Y"))
    return _("%(first)s to %(last)s") % {"first": first, "last": last}


def _segments(line: Line, scale: float) -> list[Segment]:
    segments, x = [], 0.0
    for name, tone, figure in line.stack:
        if figure.value:
            width = max(figure.value * scale, 1)
            segments.append(Segment(name, tone, figure, f"{x:.2f}%", f"{width:.2f}%"))
            x += width
    return segments
