"""Conditions and guards: what separates the runs that did something from those that did not, or should not have."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from memory.compiler.lexicon import Lexicon
from memory.compiler.program import ROWS, Line, Program
from memory.compiler.scene import TODAY
from memory.compiler.shapes import is_identifier, is_plain
from memory.compiler.terms import NoValue, Term, Values, call, name
from memory.skills.rows import is_moment, is_number

MAX_DEPTH = 3
MAX_GUARDS = 3
OPPOSITES = {"<": ">=", ">": "<="}


def condition(
    program: Program, line: Line, made: Sequence[Values], skipped: Sequence[Values], lexicon: Lexicon
) -> list[Term]:
    """Rivals that must agree, so that a case unlike any seen so far is left to the model. Empty if there is none."""
    for features in _features(program, line, made[0], lexicon):
        tests = [test for feature in features for test in _separating(feature, made, skipped)]
        if tests:
            return tests
    return []


def guards(program: Program, line: Line, accepted: Sequence[Values], refused: Values, lexicon: Lexicon) -> list[Term]:
    """What held in every accepted run and not in the refused one."""
    for features in _features(program, line, accepted[0], lexicon):
        tests = [test for feature in features for test in _separating(feature, accepted, [refused])[:1]]
        if tests:
            return tests[:MAX_GUARDS]
    _, _, states, *_ = _features(program, line, accepted[0], lexicon)
    return [test for state in states for test in _unseen_state(state, accepted, refused)][:MAX_GUARDS]


def _unseen_state(state: Term, accepted: Sequence[Values], refused: Values) -> list[Term]:
    """Accepted runs found it in several states. What differs in every run is no state, but a name."""
    these = _seen(state, accepted)
    is_state = any(these.count(value) > 1 for value in these)
    return [call("!=", state, value) for value in _seen(state, [refused]) if is_state and value not in these]


def _features(program: Program, line: Line, values: Values, lexicon: Lexicon) -> list[list[Term]]:
    """In order of likelihood: a limit that the goal names, whether anything was found, a state, a day, an amount."""
    earlier = [one for one in program.lines[: program.lines.index(line)] if one.id in values.named]
    mentions = (one for one in program.mentions if one.parameter.type == "number" and one.name in values.named)
    numbers = [one.term for one in mentions if not program.request[one.end :].lstrip().startswith(("%", "percent"))]
    limits, counts, states, amounts = list[Term](), list[Term](), list[Term](), list(numbers)
    days = list[Term]()
    for one in (one for one in earlier if ROWS not in one.holes):
        result = name(one.id)["result"]
        if isinstance(values.of(result), list) or values.of(result) in lexicon.nothing_found(one.tool):
            counts.append(call(">", call("size", call("listed", result, *lexicon.nothing_found(one.tool))), 0))
        for field, term in _fields(result, values):
            value = values.of(term)
            if isinstance(value, list) and term != result:
                counts.append(call(">", call("size", term), 0))
            elif isinstance(value, bool) or (is_plain(value) and not is_identifier(field)):
                states.append(term)
            elif is_number(value) and not is_identifier(field):
                amounts.append(call("times", term))
                limits += [call(sign, call("times", term), limit) for sign in "<>" for limit in numbers]
            elif is_moment(value):
                days.append(call("<", term, TODAY))
            elif _is_series(value):
                beyond = (call(side, call("values", term), limit) for side in ("below", "above") for limit in numbers)
                limits += [call(">", call("size", one), 0) for one in beyond]
    return [limits, counts, states, amounts, days]


def _fields(term: Term, values: Values, field: str = "", depth: int = 0) -> Iterator[tuple[str, Term]]:
    value = values.of(term)
    yield field, term
    if isinstance(value, dict) and depth < MAX_DEPTH and not _is_series(value):
        for key in value:
            yield from _fields(term[key], values, key, depth + 1)
    elif isinstance(value, list) and len(value) == 1 and depth < MAX_DEPTH:
        yield from _fields(call("only", term), values, field, depth + 1)


def _is_series(value: Any) -> bool:
    """Numbers by day, or by id."""
    is_numbers = isinstance(value, dict) and bool(value) and all(map(is_number, value.values()))
    return is_numbers and all(any(map(str.isdigit, key)) for key in value)


def _separating(feature: Term, yes: Sequence[Values], no: Sequence[Values]) -> list[Term]:
    """The strictest test that tells them apart, and then the most lenient."""
    these, those = _seen(feature, yes), _seen(feature, no)
    if not these or len(those) < len(no) or any(value in those for value in these):
        return []
    if all(isinstance(value, bool) for value in (*these, *those)):
        if feature.kind == "call" and feature.label in OPPOSITES:
            return [feature if these[0] else call(OPPOSITES[feature.label], *feature.parts)]
        return [call("==", feature, these[0])]
    if all(type(value) in (int, float) for value in (*these, *those)):
        if max(these) < min(those):
            return [call("<=", feature, max(these)), call("<", feature, min(those))]
        return [call(">=", feature, min(these)), call(">", feature, max(those))] if min(these) > max(those) else []
    if any(value != these[0] for value in these):
        return []
    return [call("==", feature, these[0]), call("!=", feature, those[0])]


def _seen(feature: Term, runs: Sequence[Values]) -> list[Any]:
    seen = []
    for values in runs:
        with suppress(NoValue):
            seen.append(values.of(feature))
    return seen
