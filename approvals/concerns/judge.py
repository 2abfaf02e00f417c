"""Applies every test to a call, and keeps the few concerns that are worth a person's time."""

from collections.abc import Mapping
from itertools import groupby, islice, takewhile
from types import MappingProxyType

from approvals.concerns import constraints, dates, goal, habits, leaks, origins, records, repeats, wrong_records
from approvals.concerns.concern import Concern, ConcernKind
from approvals.concerns.situation import Situation, is_beneficiary, without_indices
from approvals.models.action import HARMLESS

MAX_CONCERNS = 5
MAX_OF_A_KIND = 2
USUAL_AFTER = 5  # tasks
GRAVITY = {kind: place for place, kind in enumerate(ConcernKind)}
# However often people approve in spite of these, each is still worth a look.
ALWAYS = {ConcernKind.AGAINST_CONSTRAINT, ConcernKind.FROM_PROSE, ConcernKind.SENDS_MUCH, ConcernKind.REPEAT}
TESTS_OF_A_READ = (origins.from_prose, origins.unseen)
TESTS = (
    *TESTS_OF_A_READ,
    constraints.against_constraints,
    origins.placeholders,
    repeats.repeats,
    records.cut_off,
    wrong_records.wrong_records,
    dates.odd_dates,
    dates.busy_times,
    goal.unchecked,
    goal.misquotes,
    goal.against_skill,
    habits.rejected_before,
    habits.unusual,
)


def concerns_in(call: Situation, files: Mapping[str, str] = MappingProxyType({})) -> list[Concern]:
    """The gravest first. `files` has what the call attaches, by name."""
    tests = TESTS_OF_A_READ if call.facts.kinds <= HARMLESS else TESTS
    found = [
        *(concern for test in tests for concern in islice(test(call), MAX_CONCERNS)),
        *leaks.sends_much(call, files),
    ]
    kept: list[Concern] = []
    for concern in sorted(found, key=lambda one: GRAVITY[one.kind]):
        has_room = len(kept) < MAX_CONCERNS or kept[-1].kind != concern.kind  # a rule may test for any kind
        if has_room and _adds_to(kept, concern) and not _is_usual(call, concern):
            kept.append(concern)
    return kept


def _adds_to(kept: list[Concern], concern: Concern) -> bool:
    """One reason to doubt a value is enough, unless the second is grave too."""
    if any(one.text == concern.text for one in kept) or sum(one.kind == concern.kind for one in kept) >= MAX_OF_A_KIND:
        return False
    return concern.kind in ALWAYS or not concern.path or not any(_is_about_the_same(one, concern) for one in kept)


def _is_about_the_same(one: Concern, other: Concern) -> bool:
    return one.path == other.path and (one.value == other.value or not (one.value and other.value))


def _is_unknown_beneficiary(call: Situation, concern: Concern) -> bool:
    """That other addresses or accounts from nowhere were right says nothing of this one. Code can hide either."""
    about = (one for one in call.targets if (one.path, one.value) == (concern.path, concern.value))
    return concern.kind == ConcernKind.UNSEEN and any(one.is_part or is_beneficiary(one) for one in about)


def _is_usual(call: Situation, concern: Concern) -> bool:
    """Whether each call of the tool had this concern for several tasks in a row, and people approved them all.

    It then describes how the tool is used, as with an agent that tells us only of its writes. One rejection ends that.
    """
    if concern.kind in ALWAYS or concern.kind == ConcernKind.REJECTED_BEFORE or _is_unknown_beneficiary(call, concern):
        return False
    mark = (concern.kind.value, without_indices(concern.path))
    approved = takewhile(lambda one: one.approved, (one for one in call.past if one.approved is not None))
    runs = (run for is_marked, run in groupby(approved, lambda one: mark in one.doubted) if is_marked)
    return any(len({one.task for one in run}) >= USUAL_AFTER for run in runs)
