"""A record that the agent picked from a list, and that is not the one that the goal describes."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from itertools import islice

from approvals.analysis.names import words
from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.days import END, PERIOD, RANGE, moment_of, names_a_day, spans_meant
from approvals.concerns.records import LONGEST_LABEL, Pick, Row, picks
from approvals.concerns.situation import Situation, mentions, words_of
from approvals.phrases import say
from approvals.sources.source import Shape

NOT_A_PERIOD = rf"(?! (?:\d|few|couple|two|three|four|five|name|time|thing|free|available|{PERIOD}))"
NEXT = re.compile(rf"\b(?:next|upcoming)\b{NOT_A_PERIOD} \w+")
LATEST = re.compile(rf"\b(?:last|latest|newest|most recent)\b{NOT_A_PERIOD} \w+")
FIRST = re.compile(rf"\b(?:my|the|our|their|his|her|\w+'s) (?:first|earliest|oldest)\b{NOT_A_PERIOD} \w+")
SEVERAL = re.compile(r"\b(?:\d+|two|three|four|five|ten) $")
SPARES = re.compile(r"\b(?:keep\w*|leav\w+|except|all but|of each|(?:than|since|before|after) the)\b")
OVERDUE = re.compile(r"(?<! or )\b(?:overdue|past due|expired)\b(?!,? or )|逾期|过期")
DEADLINE = re.compile(r"due|deadline|expir")
CALLS_OFF = re.compile(r"\b(?:cancel|reschedule|postpone|call off)\b")
EXCEPTION = re.compile(r"\b(?:except|but|not|no|other|others|unless|rest|else|instead|duplicates?)\b|n't")


def wrong_records(call: Situation) -> Iterator[Concern]:
    tests = (_out_of_order, _on_the_wrong_side_of_today, _on_another_day, _not_the_one_named)
    for pick in picks(call) if call.goal and not (call.is_coding or call.by_skill) else ():
        if pick.source.shape == Shape.ID and (text := next(filter(None, (test(call, pick) for test in tests)), "")):
            yield Concern.about(pick.source, ConcernKind.WRONG_RECORD, text, pick.step.action)


def _out_of_order(call: Situation, pick: Pick) -> str:
    """Why it is not the next, the latest or the first one, if the goal asks for just one of these."""
    wanted = [order for order in (NEXT, LATEST, FIRST) if _asks_for_one(call, order)]
    if len(wanted) != 1 or not pick.dated or SPARES.search(call.request):
        return ""
    (order,), (column, own) = wanted, pick.dated
    if order is NEXT and own.date() < call.today.date():
        return say(
            "The goal asks for the next one, but in step {step} {value} is dated {day}, in the past.", **pick.shown
        )
    goal = set(words_of(call.goal[:2000]))
    for row in pick.others:
        other = moment_of(row.get(column))
        if other and _comes_first(call, order, other, own) and _fit(row, goal) >= _fit(pick.row, goal):
            shown = {"other": quoted(row.get(pick.key), pick.key), **pick.shown}
            if order is LATEST:
                return say("The goal asks for the latest, but in step {step} {other} is later than {value}.", **shown)
            return say("The goal asks for the first, but in step {step} {other} comes before {value}.", **shown)
    return ""


def _asks_for_one(call: Situation, order: re.Pattern[str]) -> bool:
    """Not if it asks for "the 3 latest" or "the latest issues", or if "next step" is the name of an argument."""
    if not (found := order.search(call.request)):
        return False
    is_plural = SEVERAL.search(call.request[: found.start()][-20:]) or re.search(r"[^su]s$", found[0])
    return not is_plural and not any(words(path)[-2:] == found[0].split()[-2:] for path in call.values)


def _on_the_wrong_side_of_today(call: Situation, pick: Pick) -> str:
    """Why it is not overdue, or can no longer be called off, if the goal takes it to be."""
    if not pick.dated or EXCEPTION.search(call.request):
        return ""
    column, day = pick.dated[0].casefold(), pick.dated[1].date()
    if day >= call.today.date() and DEADLINE.search(column) and OVERDUE.search(call.request):
        return say("The goal is about what is overdue, but in step {step} {value} is due on {day}.", **pick.shown)
    if day < call.today.date() and "start" in column and CALLS_OFF.search(call.request) and _is_timed(pick.row, day):
        return say("The goal is about something yet to come, but in step {step} {value} was on {day}.", **pick.shown)
    return ""


def _is_timed(row: Row, day: date) -> bool:
    """Whether it lasts a while and is over, as a meeting does and a subscription does not."""
    ends = (moment_of(cell) for name, cell in row.items() if END.fullmatch(name))
    return any("duration" in name.casefold() for name in row) or any(end and end.date() == day for end in ends)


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
    return say("In step {step} {value} is dated {day}, which the goal does not name.", **pick.shown)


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
