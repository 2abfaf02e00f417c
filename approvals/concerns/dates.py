"""Dates that the goal does not lead to, and times that were to be free."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.days import END, RANGE, moment_of, spans_meant
from approvals.concerns.records import MAX_ROWS, Row, lists_in
from approvals.concerns.situation import Situation
from approvals.phrases import say
from approvals.sources.source import Origin, Shape
from literals.forms import DAY as NAMED_DAY

FREE = re.compile(
    r"\b(?:(?:am|is|are|\w+'m|\w+'re|both|all) (?:free|available)|(?:free|available|open) (?:time|slot))|有空|空闲"
)
MINUTES = re.compile(r"duration(?:_?min(?:ute)?s)?|minutes", re.IGNORECASE)
FREE_ROW = re.compile(r"free|available|cancel|slot", re.IGNORECASE)
DAY = timedelta(days=1)


def odd_dates(call: Situation) -> Iterator[Concern]:
    own = [one for one in call.sources if one.shape == Shape.DATE and one.origin == Origin.NONE]
    if not own or call.by_skill or call.is_coding or not (meant := spans_meant(call.request, call.today.date())):
        return
    if _has_used_its_days(call):
        return
    today = call.today.date()
    slack = DAY if RANGE.search(call.request) else timedelta()
    for source in own:
        if not (moment := moment_of(source.value)) or (source.is_part and not call.facts.tables):
            continue
        day = moment.date()
        # The end of a range is often written as the next midnight, and a zone can move a time across one.
        margin = DAY if source.is_part or source.value.endswith(("Z", "00:00:00")) else slack
        is_meant = any(max(first - day, day - last) <= margin for first, last in [*meant, (today, today)])
        if not is_meant and not any(day.isoformat() in step.result_json for step in call.reads):
            text = say("{name} is {day}, which is none of the days that the goal names.", name=source.path, day=day)
            yield Concern.about(source, ConcernKind.ODD_DATE, text)


def _has_used_its_days(call: Situation) -> bool:
    """Whether each day that the goal names is in this call or an earlier write.

    A further one, such as a due date, is then the agent's to choose.
    """
    written = " ".join([str(call.values), *(one.args_json for one in call.steps if one.has_run and not one.only_reads)])
    named = [spans_meant(f"on {words}", call.today.date()) for words in NAMED_DAY.findall(call.request)]
    return bool(named) and all(any(day.isoformat() in written for day, _ in spans) for spans in named)


def busy_times(call: Situation) -> Iterator[Concern]:
    """If the goal asks for a free time: a start that is taken, or on a day that the task never looked at."""
    if call.by_skill or not FREE.search(call.request):
        return
    starts = [(moment, path) for path, value in call.values.items() if (moment := _time_of(value))]
    if not starts:
        return
    start, path = min(starts)
    day = start.date().isoformat()
    looks = [step for step in call.reads if day in step.args_json or day in step.result_json]
    if not looks and call.has_all_steps:
        text = say("The goal asks for a free time, but the task has read nothing about {day}.", day=day)
        yield Concern(ConcernKind.UNCHECKED, text, path)
    for step in looks[-3:]:
        rows = (row for rows in lists_in(step.result) for row in rows[:MAX_ROWS])
        if any(_covers(row, start) and not _is_target(call, row) for row in rows):
            words = {"time": quoted(call.values[path]), "step": step.number}
            text = say("The goal asks for a free time, but step {step} shows something else at {time}.", **words)
            yield Concern(ConcernKind.ODD_DATE, text, path, step.action)


def _time_of(value: object) -> datetime | None:
    return moment_of(value) if ":" in str(value)[:20] else None


def _covers(row: Row, moment: datetime) -> bool:
    """Whether the record is of something with a title that goes on at that time. A bare span may be a free slot."""
    times = {name: time for name, cell in row.items() if (time := _time_of(cell))}
    starts = [time for name, time in times.items() if not END.fullmatch(name)]
    ends = [time for name, time in times.items() if END.fullmatch(name)]
    lengths = [str(cell) for name, cell in row.items() if MINUTES.fullmatch(name)]
    if len(starts) != 1 or len(row) - len(times) - len(lengths) < 2 or FREE_ROW.search(str(row)[:500]):
        return False
    spans = [end - starts[0] for end in ends]
    spans += [timedelta(minutes=int(one)) for one in lengths if one.isdecimal() and len(one) < 5]
    return bool(spans) and timedelta() <= moment - starts[0] < spans[0]


def _is_target(call: Situation, row: Row) -> bool:
    return any(one.shape == Shape.ID and one.value in map(str, row.values()) for one in call.targets)
