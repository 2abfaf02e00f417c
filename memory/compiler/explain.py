"""Every explanation of one argument."""

import re
from collections.abc import Iterator
from typing import Any

from memory.compiler.calendar import calendar_rivals
from memory.compiler.constants import looks_made_up
from memory.compiler.from_goal import days, from_goal
from memory.compiler.from_results import from_item, from_results, row_sets
from memory.compiler.guesses import Guess, Rank, combined, ordered
from memory.compiler.in_text import in_text
from memory.compiler.offsets import moved_day, moved_time
from memory.compiler.scene import Scene
from memory.compiler.shapes import leaves
from memory.compiler.terms import call, constant, list_of, object_of
from memory.skills.dates import ISO

MAX_TEXT = 4000
MAX_LIST = 50


def explain(value: Any, argument: str, scene: Scene, *, is_read: bool) -> list[Guess]:
    """Best first. The last resort is a constant, so there is always one."""
    stated, selected = from_goal(value, scene, argument), from_results(value, argument, scene)
    echoes = {name for guess in stated for name in guess.term.names}
    floor = Rank.DERIVED if stated else Rank.STATED
    selected = [Guess(one.term, max(one.rank, floor)) for one in selected if not one.term.names & echoes]
    guesses = [*stated, *from_item(value, scene), *selected]
    is_explained = any(guess.rank <= Rank.DERIVED for guess in guesses)
    if isinstance(value, str) and re.fullmatch(ISO, value):
        guesses += [*(counted := days(value, scene)), *(() if is_read else moved_day(value, counted, scene))]
    elif isinstance(value, str) and not is_explained and len(value) <= MAX_TEXT:
        guesses += [*moved_time(value, scene), *in_text(value, argument, scene, is_read)]
    elif isinstance(value, list) and 0 < len(value) <= MAX_LIST:
        guesses += _list(value, argument, scene, is_read)
    elif isinstance(value, dict) and value:
        parts = [explain(part, key, scene, is_read=is_read) for key, part in value.items()]
        guesses += combined(parts, lambda terms: object_of(dict(zip(value, terms, strict=True))))
    is_doubtful = is_explained or any(looks_made_up(leaf, scene, is_read) for _, leaf in leaves(value))
    guesses.append(Guess(constant(value), Rank.DOUBTFUL if is_doubtful else Rank.FIXED))
    return ordered([*guesses, *calendar_rivals(guesses, value, argument, scene)])


def _list(items: list[Any], argument: str, scene: Scene, is_read: bool) -> Iterator[Guess]:
    parts = [explain(item, argument, scene, is_read=is_read) for item in items]
    if len(items) == 1:
        yield from (guess.then(lambda term: list_of([term])) for guess in parts[0])
    else:
        yield from combined(parts, list_of)
    for guesses, field in row_sets(items, scene):
        plucked = (guess if field is None else Guess(call("pluck", guess.term, field), guess.rank) for guess in guesses)
        yield from (guess for guess in plucked if scene.value(guess.term) == items)
        return
