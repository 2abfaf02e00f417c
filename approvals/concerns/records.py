"""The record that a call picked from a list: whether the list was whole, and whether another fits the goal better."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.days import PERIOD, RANGE, moment_of, names_a_day, spans_meant
from approvals.concerns.situation import ASKED_FOR, Earlier, Situation, mentions, words_of
from approvals.phrases import say
from approvals.sources.source import Shape, Source
from approvals.values import containers_in

MAX_PICKS = 3
MAX_ROWS = 100
LONGEST_LABEL = 60
MORE = re.compile(
    r'"(?:has_?more|has_?next(?:_?page)?|(?:is_?)?truncated|incomplete_?results)\\?": ?true'
    r'|"next_?(?:cursor|page|page_?token|token|link)\\?": ?(?:\\?"[^"\\]|[1-9])',
    re.IGNORECASE,
)
TOTAL = re.compile(r"total(?:_?(?:count|results|items|size))", re.IGNORECASE)
PAGE_SIZE = re.compile(r"limit|per_?page|page_?size|max_?results", re.IGNORECASE)
SQL_LIMIT = re.compile(r"\blimit (\d{1,6})\W*$", re.IGNORECASE)
WHOLE_LIST = re.compile(
    r"\b(?:all|every\w*|each|most|least|fewest|(?:high|low|larg|small|bigg|cheap)est)\b|所有|全部|每|最"
)
NOT_A_PERIOD = rf"(?! (?:\d|few|couple|two|three|four|five|name|time|thing|free|available|{PERIOD}))"
NEXT = re.compile(rf"\b(?:next|upcoming)\b{NOT_A_PERIOD} \w")
LATEST = re.compile(rf"\b(?:last|latest|newest|most recent)\b{NOT_A_PERIOD} \w")
FIRST = re.compile(rf"\b(?:my|the|our|their|his|her|\w+'s) (?:first|earliest|oldest)\b{NOT_A_PERIOD} \w")
EXCEPTION = re.compile(r"\b(?:except|but|not|no|other|others|unless|rest|else|instead|duplicates?)\b|n't")

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Pick:
    source: Source
    step: Earlier
    row: Row
    rows: list[Row]

    @cached_property
    def key(self) -> str:
        return next(name for name, cell in self.row.items() if str(cell) == self.source.value)

    @cached_property
    def dated(self) -> tuple[str, datetime] | None:
        """The name and value of its date, if it has just one."""
        found = [(name, moment) for name, cell in self.row.items() if (moment := moment_of(cell))]
        return found[0] if len(found) == 1 else None

    @cached_property
    def others(self) -> list[Row]:
        return [row for row in self.rows[:MAX_ROWS] if str(row.get(self.key)) != self.source.value]

    @property
    def shown(self) -> dict[str, Any]:
        return {"value": quoted(self.source.value, self.source.path), "step": self.step.number}


def lists_in(result: Any) -> Iterator[list[Row]]:
    """The lists of records in a result, the outer ones first."""
    for container in islice(containers_in(result), MAX_ROWS):
        if isinstance(container, list) and container and all(isinstance(row, dict) for row in container):
            yield container


def picks(call: Situation) -> Iterator[Pick]:
    """For each target that the agent chose itself, the latest list that has it."""
    for source in [one for one in call.targets if one.origin not in ASKED_FOR][:MAX_PICKS]:
        steps = [step for step in reversed(call.reads) if source.value in step.result_json][:MAX_PICKS]
        found = (
            Pick(source, step, row, rows)
            for step in steps
            for rows in lists_in(step.result)
            for row in rows
            if source.value in map(str, row.values())
        )
        yield from islice(found, 1)


def doubtful_picks(call: Situation) -> Iterator[Concern]:
    for pick in picks(call) if call.goal and not call.is_coding else ():
        if _is_cut_off(call, pick):
            text = say("The goal is about a whole list, but step {step} got only a part of it.", step=pick.step.number)
            yield Concern.about(pick.source, ConcernKind.CUT_OFF, text, pick.step.action)
        is_by_id = pick.source.shape == Shape.ID and not call.by_skill
        if is_by_id and (
            text := _out_of_order(call, pick) or _on_another_day(call, pick) or _not_the_one_named(call, pick)
        ):
            yield Concern.about(pick.source, ConcernKind.WRONG_RECORD, text, pick.step.action)


def _is_cut_off(call: Situation, pick: Pick) -> bool:
    """Whether the goal needs the whole list, and even its last page says that there is more."""
    if not WHOLE_LIST.search(call.request.replace("most recent", "")):
        return False
    last = next(step for step in reversed(call.reads) if step.tool == pick.step.tool)
    return _has_more(pick.step, len(pick.rows)) and (last is pick.step or _has_more(last, _length(last)))


def _length(step: Earlier) -> int:
    return len(next(lists_in(step.result), []))


def _has_more(step: Earlier, length: int) -> bool:
    if MORE.search(step.result_json[:1000]) or MORE.search(step.result_end or step.result_json[-1000:]):
        return True
    if step.result_end:
        return False  # we cannot count it
    fields = step.result.items() if isinstance(step.result, dict) else ()
    is_later_page = any(step.args.get(name) for name in ("offset", "cursor", "page", "after"))
    if any(TOTAL.fullmatch(name) and type(total) is int and total > length for name, total in fields):
        return not is_later_page or _is_full(step, length)
    return _is_full(step, length)


def _is_full(step: Earlier, length: int) -> bool:
    """Whether it has as many rows as were asked for. The top few of a sorted list are all that was wanted."""
    if "sort" in step.args_json.casefold() or "order by" in step.args_json.casefold():
        return False
    sizes = [str(value) for name, value in step.args.items() if PAGE_SIZE.fullmatch(name)]
    sizes += [found[1] for value in step.args.values() if (found := SQL_LIMIT.search(str(value)[-30:]))]
    return length > 1 and str(length) in sizes


def _out_of_order(call: Situation, pick: Pick) -> str:
    """Why it is not the next, the latest or the first one, if the goal asks for just one of these."""
    wanted = [order for order in (NEXT, LATEST, FIRST) if order.search(call.request)]
    if len(wanted) != 1 or not pick.dated:
        return ""
    (order,), (column, own) = wanted, pick.dated
    if order is NEXT and own.date() < call.today.date():
        words = {"day": own.date(), **pick.shown}
        return say("The goal asks for the next one, but in step {step} {value} is dated {day}, in the past.", **words)
    goal = set(words_of(call.goal[:2000]))
    for row in pick.others:
        other = moment_of(row.get(column))
        if other and _comes_first(call, order, other, own) and _fit(row, goal) >= _fit(pick.row, goal):
            words = {"other": quoted(row.get(pick.key), pick.key), **pick.shown}
            if order is LATEST:
                return say("The goal asks for the latest, but in step {step} {other} is later than {value}.", **words)
            return say("The goal asks for the first, but in step {step} {other} comes before {value}.", **words)
    return ""


def _on_another_day(call: Situation, pick: Pick) -> str:
    """Why it is not of the day that the goal names, though another record of its list is."""
    has_own_date = any(source.shape == Shape.DATE for source in call.sources)
    if not pick.dated or has_own_date or RANGE.search(call.request) or EXCEPTION.search(call.request):
        return ""
    (column, own), spans = pick.dated, spans_meant(call.request, call.today.date())
    moments = [own, *filter(None, (moment_of(row.get(column)) for row in pick.others))]
    fits, *others_fit = (any(first <= one.date() <= last for first, last in spans) for one in moments)
    if fits or not any(others_fit):
        return ""
    return say("In step {step} {value} is dated {day}, which the goal does not name.", day=own.date(), **pick.shown)


def _comes_first(call: Situation, order: re.Pattern[str], other: datetime, own: datetime) -> bool:
    if other.date() != own.date() and names_a_day(call.request):
        return False
    if order is LATEST:
        return own < other and (other.date() == own.date() or other <= call.today)
    return other < own and (order is FIRST or other >= call.today)


def _fit(row: Row, goal: set[str]) -> set[str]:
    """The goal's words among a record's labels."""
    labels = (cell for cell in row.values() if isinstance(cell, str) and len(cell) <= LONGEST_LABEL)
    return {word for label in labels for word in words_of(label) if word in goal and word.isalpha()}


def _not_the_one_named(call: Situation, pick: Pick) -> str:
    """Why it is another record than the goal names: the goal has another row's value for one of its fields."""
    if EXCEPTION.search(call.request):
        return ""
    goal = call.goal[:2000].casefold()
    goal_words, written = set(words_of(goal)), str(list(call.values.values()))[:2000].casefold()
    own = _fit(pick.row, goal_words)
    for column, cell in islice(pick.row.items(), 20):
        if not isinstance(cell, str) or column == pick.key or own.intersection(words_of(cell[:LONGEST_LABEL])):
            continue
        for row in pick.others:
            label = row.get(column)
            is_named = isinstance(label, str) and label != cell and _is_named(label, goal)
            if is_named and str(label).casefold() not in written and _fit(row, goal_words) > own:
                return say(
                    "The goal says “{label}”, but in step {step} the {field} of {value} is “{cell}”.",
                    label=quoted(label, column),
                    field=quoted(column),
                    cell=quoted(cell, column),
                    **pick.shown,
                )
    return ""


def _is_named(label: str, goal: str) -> bool:
    return 3 < len(label) <= LONGEST_LABEL and label[0].isalpha() and mentions(goal, label)
