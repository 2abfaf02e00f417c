"""Seeing several calls as one that runs through the rows of a result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from memory.compiler.explain import explain
from memory.compiler.from_results import row_sets
from memory.compiler.guesses import Guess, Rank
from memory.compiler.program import ROWS
from memory.compiler.runs import Step
from memory.compiler.scene import Scene, Source
from memory.compiler.shapes import Path, alike, flat, same
from memory.compiler.terms import NoValue, Values

MAX_BODY = 5  # calls for each row
ABOUT_ALL = r"\b(?:all|every|each|any)\b|所有|每个|全部"


@dataclass(frozen=True)
class Loop:
    holes: dict[Path, list[Guess]]
    items: list[Any]  # in the order of the calls
    sources: tuple[Source, ...] = ()  # the loops before it, over the same rows


def unbraided(steps: Sequence[Step]) -> list[Step]:
    """Look, pay, look, pay becomes look, look, pay, pay. Each row's calls keep their order."""
    tools, ordered = [step.tool for step in steps], list[Step]()
    while (at := len(ordered)) < len(steps):
        size, rounds = max(
            ((size, _rounds(tools[at:], size)) for size in range(1, MAX_BODY + 1)),
            key=lambda one: (one[1] > 1) * one[0] * one[1],
        )
        block = steps[at : at + size * rounds]
        ordered += [step for offset in range(size) for step in block[offset::size]]
    return ordered


def loop_of(calls: Sequence[Step], scene: Scene, earlier: Loop | None) -> Loop | None:
    """It may go on with the rows of the loop before it, and use what that one found for each."""
    if len(calls) == 1 and not scene.says(ABOUT_ALL):
        return None
    arguments = [flat(one.args) for one in calls]
    for loop in _candidates(arguments, scene, earlier):
        rounds = scene.values.for_each(loop.items)
        inside = replace(scene, values=rounds[0], sources=[*scene.sources, *loop.sources])
        holes = {}
        for path, value in arguments[0].items():
            guesses = explain(value, path[-1], inside, is_read=calls[0].read_only)
            fitting = [one for one in guesses if _fits_all(one, rounds, [each[path] for each in arguments])]
            is_named = any(one.rank == Rank.STATED and not _varies(one) for one in fitting)
            holes[path] = fitting if is_named else [one for one in fitting if _varies(one)] or fitting
        if all(holes.values()) and any(_varies(hole[0]) for hole in holes.values()):
            return replace(loop, holes={ROWS: loop.holes[ROWS]} | holes)
    return None


def _rounds(tools: list[str], size: int) -> int:
    body, rounds = tools[:size], 1
    while len(set(body)) == size and tools[size * rounds : size * (rounds + 1)] == body:
        rounds += 1
    return rounds


def _candidates(arguments: list[dict[Path, Any]], scene: Scene, earlier: Loop | None) -> Iterator[Loop]:
    if earlier and len(earlier.items) == len(arguments):
        yield earlier
    for path in arguments[0]:
        wanted = [one[path] for one in arguments]
        for term, listed in scene.stated("list"):
            if alike(listed, wanted):
                yield Loop({ROWS: [Guess(term, Rank.STATED)]}, listed)
        is_distinct = all(wanted.count(value) == 1 and isinstance(value, str | int) for value in wanted)
        for rows, field in row_sets(wanted, scene) if is_distinct else ():
            by_value = {row if field is None else row[field]: row for row in scene.value(rows[0].term)}
            # A look-up that gave one bare value, such as an address, is no list to go through.
            if len(by_value) == len(wanted) and (field is not None or len(wanted) > 1):
                yield Loop({ROWS: rows}, [by_value[value] for value in wanted])


def _varies(guess: Guess) -> bool:
    return bool(guess.term.names & {"item", "index"})


def _fits_all(guess: Guess, rounds: list[Values], wanted: list[Any]) -> bool:
    try:
        return all(same(values.of(guess.term), value) for values, value in zip(rounds, wanted, strict=True))
    except NoValue:
        return False
