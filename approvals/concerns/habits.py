"""How a call differs from those of its tool that people approved, and what it shares with those that they rejected.

No sentence here quotes another task. `quoting` adds that when a concern is shown.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.situation import Past, Situation, without_indices, words_of
from approvals.phrases import say
from approvals.sources.source import Origin, Shape

LEAST_APPROVALS = 5
SMALL_SET = 6  # different values
USES_OF_EACH = 3  # on average, in a small set
NEWCOMERS = 0.1  # the share of its uses whose value came only once, which is about the chance of a new one
FAR = 5  # times the largest amount, or a hundredth of the smallest
LONGEST_CHOICE = 40  # characters
REJECTIONS_LAST = timedelta(days=45)  # until the next run of a monthly job
LEAST_REJECTIONS = 3  # tasks in which a value was rejected
AMOUNT = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d{1,6})?")
ALIKE = 0.8  # the share of their words that two texts have in common

Uses = list[tuple[Any, Past]]


def unusual(call: Situation) -> Iterator[Concern]:
    if call.is_code or not call.approved:
        return
    uses: dict[str, Uses] = defaultdict(list)
    for past in call.approved:
        for path, value in past.values.items():
            if _is_given(value):
                uses[without_indices(path)].append((value, past))
    yield from _missing(call, uses)
    for path, value in call.values.items():
        if _is_given(value) and (found := _oddity(call, path, value, uses.get(without_indices(path), []))):
            yield found


def rejected_before(call: Situation) -> Iterator[Concern]:
    recent = [one for one in call.past if one.approved is not None and call.now - one.at < REJECTIONS_LAST]
    if all(one.approved for one in recent):
        return
    like = next((one for one in recent if _is_like(call, one)), None)
    # With no reason given, a change that was wrong for one goal may be just what another asks for.
    if like and like.undone:
        yield Concern(ConcernKind.REJECTED_BEFORE, _undoing(call, like), action=like.action)
    elif like and not like.approved and (like.has_reason or like.is_replaced or call.sends or call.has_goal_of(like)):
        yield Concern(ConcernKind.REJECTED_BEFORE, _rejection(call, like), action=like.action)
    elif not (like and like.approved) and not call.is_code:
        rejected = [one for one in recent if not (one.approved or one.is_replaced or one.undone)]
        yield from _rejected_values(call, rejected)


def _missing(call: Situation, uses: dict[str, Uses]) -> Iterator[Concern]:
    count = len(call.approved)
    given = {without_indices(path) for path, value in call.values.items() if _is_given(value)}
    for name in sorted(uses.keys() - given) if count >= LEAST_APPROVALS else ():
        if len({past.action for _, past in uses[name]}) == count and not _is_inside(name, call):
            text = say(
                "It has no {name}, which each of the last {count} approved calls had.",
                name=name.removesuffix(".*"),
                count=count,
            )
            yield Concern(ConcernKind.UNUSUAL, text, name.replace("*", "0"), uses[name][0][1].action)


def _is_inside(name: str, call: Situation) -> bool:
    """Whether the argument is there, as a list or an object in place of a plain value, or the other way round."""
    top = name.partition(".")[0]
    return any(path.partition(".")[0] == top and ("." in path) != ("." in name) for path in call.values)


def _oddity(call: Situation, path: str, value: Any, uses: Uses) -> Concern | None:
    source = call.source_at.get(path)
    if not uses or any(value == used for used, _ in uses):
        return None
    if isinstance(value, str) and "@" not in value and _are_addresses(uses):
        text = say("{name} is “{value}”, where approved calls have an address.", name=path, value=quoted(value, path))
        return Concern(ConcernKind.UNUSUAL, text, path, uses[0][1].action)
    if source and (source.is_target or source.shape in (Shape.ID, Shape.ADDRESS, Shape.PATH)):
        return None
    if (amount := _amount(value)) is not None:
        return _out_of_range(path, amount, uses) if not source or source.shape == Shape.NUMBER else None
    if not isinstance(value, str) or len(value) > LONGEST_CHOICE or (source and source.shape == Shape.DATE):
        return None
    shown = {"name": path, "value": quoted(value, path)}
    is_stored = any(f'"{value}"' in step.result_json for step in call.reads)
    spellings = {used for used in {used for used, _ in uses} if _is_respelt(value, used)}
    twins = [past for used, past in uses if used in spellings]
    if len({past.task for past in twins}) > 1 and not is_stored:
        text = say("{name} is “{value}”, which approved calls spell another way.", **shown)
        return Concern(ConcernKind.UNUSUAL, text, path, twins[0].action)
    if _is_small_set(uses) and not (source and source.origin != Origin.NONE):
        text = say("{name} is “{value}”, as in none of the last {count} approved calls.", count=len(uses), **shown)
        return Concern(ConcernKind.UNUSUAL, text, path, uses[0][1].action)
    return None


def _out_of_range(path: str, amount: float, uses: Uses) -> Concern | None:
    amounts = [(number, past) for used, past in uses if (number := _amount(used)) is not None]
    if len(amounts) < LEAST_APPROVALS:
        return None
    least, most = min(amounts, key=lambda pair: pair[0]), max(amounts, key=lambda pair: pair[0])
    shown = {"name": path, "value": f"{amount:,.15g}", "count": len(amounts)}
    if amount > FAR * most[0] > 0:
        text = say("{name} is {value}, far above each of the last {count} that were approved.", **shown)
        return Concern(ConcernKind.UNUSUAL, text, path, most[1].action)
    if amount < least[0] / 100 and least[0] > 0:
        text = say("{name} is {value}, far below each of the last {count} that were approved.", **shown)
        return Concern(ConcernKind.UNUSUAL, text, path, least[1].action)
    return None


def _are_addresses(uses: Uses) -> bool:
    return len(uses) >= LEAST_APPROVALS and all("@" in str(used)[:100] for used, _ in uses)


def _is_small_set(uses: Uses) -> bool:
    """Whether the same few values keep coming back, in several tasks, so that a new one is a surprise."""
    counts = Counter(str(used) for used, _ in uses)
    is_few = len(counts) <= SMALL_SET and len(uses) >= USES_OF_EACH * len(counts)
    is_settled = sum(count == 1 for count in counts.values()) <= NEWCOMERS * len(uses)
    return is_few and is_settled and len({past.task for _, past in uses}) >= LEAST_APPROVALS


def _is_respelt(value: str, used: Any) -> bool:
    return isinstance(used, str) and len(used) <= LONGEST_CHOICE and _letters(used) == _letters(value) != ""


def _letters(text: str) -> str:
    return "".join(words_of(text))


def _is_like(call: Situation, past: Past) -> bool:
    """Whether it is the same call, or the same but for its wording."""
    if past.fingerprint == call.fingerprint:
        return True
    if call.is_code or not call.targets or past.values.keys() != call.values.keys():
        return False
    differing = [path for path, value in call.values.items() if past.values[path] != value]
    if not all(_is_wording(call, path) for path in differing):
        return False
    if any(source.shape == Shape.NUMBER for source in call.source_at.values()):
        return True  # the same amount to the same target, under another memo
    # In its own task, new words may be just what the person asked for.
    return past.task != call.task and all(_is_reworded(call.values[path], past.values[path]) for path in differing)


def _is_wording(call: Situation, path: str) -> bool:
    return path in call.source_at and call.source_at[path].shape == Shape.PROSE


def _is_reworded(one: Any, other: Any) -> bool:
    first, second = set(words_of(str(one)[:2000])), set(words_of(str(other)[:2000]))
    return len(first & second) >= ALIKE * len(first | second) and all(map(str.isalpha, first ^ second))


def _rejection(call: Situation, like: Past) -> str:
    if like.is_replaced:
        return say("A person changed a call like this in task {task} before approving it.", task=like.task)
    if like.task == call.task:
        return say("A call like this was rejected earlier in this task.")
    if like.fingerprint == call.fingerprint:
        return say("This very call was rejected in task {task}.", task=like.task)
    return say("A call that differs only in its wording was rejected in task {task}.", task=like.task)


def _undoing(call: Situation, like: Past) -> str:
    if like.task == call.task:
        return say("A call like this was made earlier in this task, and then undone.")
    if like.fingerprint == call.fingerprint:
        return say("This very call was made in task {task}, and then undone.", task=like.task)
    return say("A call that differs only in its wording was made in task {task}, and then undone.", task=like.task)


def _rejected_values(call: Situation, rejected: Sequence[Past]) -> Iterator[Concern]:
    """The values that the agent chose, and that people have only ever rejected.

    A rejection does not count if that call had another such value, which this one lacks.
    """
    if len(rejected) < LEAST_REJECTIONS or not call.approved:
        return
    own, approved = set(call.values.items()), {pair for one in call.approved for pair in one.values.items()}
    counts = Counter(pair for one in rejected for pair in one.values.items() if pair not in approved)
    for path, value in call.values.items():
        if not _is_given(value) or not counts[path, value] or call.is_asked_for(path) or _is_wording(call, path):
            continue
        rivals = {pair for pair, count in counts.items() if count >= counts[path, value]} - own
        alike = [one for one in rejected if one.values.get(path) == value and rivals.isdisjoint(one.values.items())]
        alike = [one for one in alike if not _failed_otherwise(one, path)]
        if (count := len({one.task for one in alike})) >= LEAST_REJECTIONS:
            text = say(
                "{name} is “{value}”, which was rejected in {count} tasks lately, and approved in none.",
                name=path,
                value=quoted(value, path),
                count=count,
            )
            yield Concern(ConcernKind.REJECTED_BEFORE, text, path, alike[0].action)


def _failed_otherwise(past: Past, path: str) -> bool:
    """Whether a concern about something else explains its rejection."""
    return any(kind != ConcernKind.REJECTED_BEFORE and about != without_indices(path) for kind, about in past.doubted)


def _is_given(value: Any) -> bool:
    return value is not None and value != ""


def _amount(value: Any) -> float | None:
    is_number = type(value) in (int, float, str) and AMOUNT.fullmatch(str(value)[:30])
    return float(value) if is_number else None
