"""The records that a call picked from lists that its task read, and whether those lists were whole."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.days import END, moment_of
from approvals.concerns.situation import ASKED_FOR, Earlier, Situation
from approvals.phrases import say
from approvals.sources.source import Source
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
        """The name and value of its date, if it has just one besides its end."""
        found = [(name, moment) for name, cell in self.row.items() if (moment := moment_of(cell))]
        found = [one for one in found if not END.fullmatch(one[0])] or found
        return found[0] if len(found) == 1 else None

    @cached_property
    def others(self) -> list[Row]:
        return [row for row in self.rows[:MAX_ROWS] if str(row.get(self.key)) != self.source.value]

    @property
    def shown(self) -> dict[str, Any]:
        """What a sentence may say of it."""
        day = {"day": self.dated[1].date()} if self.dated else {}
        return {"value": quoted(self.source.value, self.source.path), "step": self.step.number, **day}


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


def cut_off(call: Situation) -> Iterator[Concern]:
    for pick in picks(call) if WHOLE_LIST.search(call.request.replace("most recent", "")) else ():
        last = next(step for step in reversed(call.reads) if step.tool == pick.step.tool)
        if _has_more(pick.step, len(pick.rows)) and (last is pick.step or _has_more(last, _length(last))):
            text = say("The goal is about a whole list, but step {step} got only a part of it.", step=pick.step.number)
            yield Concern.about(pick.source, ConcernKind.CUT_OFF, text, pick.step.action)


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
