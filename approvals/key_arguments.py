"""The few arguments that stand for a call in one line, and those that tell it from the calls beside it.

Values are masked before they are cut to fit the line, since half a credential would not be recognised.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain
from os.path import commonprefix
from typing import Any, NamedTuple, TypeVar

from approvals.masking import masked
from approvals.models import Action
from approvals.values import abridged

Args = Mapping[str, Any]
Mask = Callable[[Any], Any]
Path = tuple[str | int, ...]
Key = TypeVar("Key", bound=Hashable)

# In characters, as `abridged` counts them.
READ = 5000  # of a call: more than a line has room for, and little enough to scan under a lock
COMPARED = 20_000  # of each call that looks like its neighbour
LONGEST_READ = 2000  # of one text
MAX_SHOWN = 6
MAX_DIFFERENCES = 3
LONGEST_NAME = 30
LEAST_ROOM = 24  # for a value that has to be cut
NAME_ROOM = 40  # an id or an address is of no use unless it is whole
MAX_TARGETS = 50
DIFFERENCE_ROOM = 40
LEAD = 12  # characters before the place where two texts part
SPACES = re.compile(r"[ \t\r\n]+")  # any other kind is a hidden character, and must stay to be shown as one
NUMBER = re.compile(r"-?[0-9][0-9,.]*(e[+-][0-9]+)?")
ITEM = re.compile(r'[^\s",;<>\[\]/]+')  # of a list, or the host of a web address


class Argument(NamedTuple):
    """One value of a call. A list of plain values counts as one."""

    path: Path
    text: str | None  # None where a call lacks what its neighbour has
    is_string: bool = False

    @property
    def name(self) -> str:
        """Its dotted path, such as `lines.0.amount`."""
        name = SPACES.sub(" ", ".".join(map(str, self.path)))
        return name if len(name) <= LONGEST_NAME else f"…{name[1 - LONGEST_NAME :]}"


class Selection(NamedTuple):
    arguments: list[Argument]  # in the call's order
    has_more: bool


def key_arguments(args: Args, room: int, targets: Sequence[str] = (), mask: Mask = masked) -> Selection:
    """As many arguments as fit in about `room` characters. `targets` are what the call acts on, or sends to."""
    part = abridged(dict(sorted(args.items(), key=lambda item: _bulk(item[1]))), READ, LONGEST_READ)
    order = {name: place for place, name in enumerate(args)}
    found = sorted(_arguments(mask(part), ()), key=lambda one: order.get(str(one.path[0]), len(order)))
    lengths: dict[Argument, int] = {}
    for one in _by_importance(found, {target.casefold() for target in targets[:MAX_TARGETS]}):
        free = room - len(one.name) - len(', =""')
        length = min(len(one.text or ""), LEAST_ROOM if _is_prose(one) else NAME_ROOM, max(free, LEAST_ROOM))
        if length <= free and len(lengths) < MAX_SHOWN:
            lengths[one], room = length, free - length
    for one in sorted(lengths, key=_is_prose):
        more = min(len(one.text or "") - lengths[one], room)
        lengths[one], room = lengths[one] + more, room - more
    shown = [one._replace(text=_cut(one.text or "", lengths[one])) for one in found if one in lengths]
    return Selection(shown, has_more=len(shown) < len(found) or len(part) < len(args))


def differences(calls: Mapping[Key, Args], mask: Mask = masked) -> dict[Key, list[Argument]]:
    """For calls that look alike, what tells each from the others. It is empty if no reader could tell."""
    values = {key: _compared(args, mask) for key, args in calls.items()}
    found: dict[Key, list[Argument]] = {key: [] for key in calls}
    groups = [list(calls)]
    while groups:
        for difference, alike in _parted(groups.pop(), values).items():
            for key in alike:
                found[key].append(difference)
            groups.append(alike)
    return {key: arguments[-MAX_DIFFERENCES:] for key, arguments in found.items()}


def changed_values(before: Args, after: Args) -> list[tuple[Argument, Argument]]:
    """Each value that an edit changed, as it was and as it is. Of a long text, only the place where it changes."""
    old, new = _compared(before, masked), _compared(after, masked)
    pairs = ([side.get(path, Argument(path, None)) for side in (old, new)] for path in {**old, **new})
    shown = (_where_they_part(pair) for pair in pairs if pair[0] != pair[1])
    return [(first, second) for first, second in shown if {first.text, second.text} - {None, "[]", "{}"}]


def as_call(action: Action, room: int, first: Sequence[Argument] = (), mask: Mask = masked) -> str:
    """A call as a program would write it, such as `pay(payee="ann")`. The arguments in `first` are sure to be there."""
    sure, revision = [_assigned(one) for one in first if one.text is not None], action.revision
    others, has_more = key_arguments(revision.args, room - sum(map(len, sure)), revision.facts["targets"], mask)
    paths = {one.path for one in first}
    shown = [*sure, *(_assigned(one) for one in others if one.path not in paths), *"…" * has_more]
    return f"{action.tool}({', '.join(shown)})"


def _assigned(one: Argument) -> str:
    return f"{one.name}={json.dumps(one.text, ensure_ascii=False) if one.is_string else one.text}"


def _bulk(value: Any) -> int:
    """Small values are read first, so that a long one cannot use up what is read."""
    return 1 if isinstance(value, dict | list) else 2 if isinstance(value, str) and len(value) > 200 else 0


def _arguments(value: Any, path: Path) -> Iterator[Argument]:
    is_nested = isinstance(value, list) and any(isinstance(one, dict | list) for one in value)
    if is_nested or (isinstance(value, dict) and (value or not path)):  # an empty filter may match everything
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _arguments(item, (*path, name))
    elif value not in ("", []):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield Argument(path, SPACES.sub(_one_space, text), isinstance(value, str))


def _one_space(spaces: re.Match[str]) -> str:
    """A line break stays, since it ends a command or a comment."""
    return "\n" if "\n" in spaces[0] else " "


def _by_importance(found: list[Argument], targets: set[str]) -> list[Argument]:
    """A target, the numbers, any other targets, names, prose, and last what is switched off."""
    aimed = [one for one in found if _names_a_target(one, targets)]

    def rank(one: Argument) -> tuple[bool, int]:
        is_in_later_item = any(isinstance(part, int) and part > 0 for part in one.path)
        is_off = not one.is_string and one.text in ("false", "null")
        ranks = [
            one in aimed[:1],
            bool(NUMBER.fullmatch(one.text or "")),
            one in aimed,
            not is_off and (one is found[0] or not _is_prose(one)),
            not is_off,
            True,
        ]
        return is_in_later_item, ranks.index(True)

    return sorted(found, key=rank)


def _names_a_target(one: Argument, targets: set[str]) -> bool:
    """Prose that only mentions a target does not count."""
    text = (one.text or "").casefold()
    return text in targets or (not _is_prose(one) and not targets.isdisjoint(ITEM.findall(text)))


def _is_prose(one: Argument) -> bool:
    text = one.text or ""
    return one.is_string and len(text) > LEAST_ROOM and (" " in text or not text.isascii() or len(text) > 200)


def _cut(text: str, length: int) -> str:
    """A path, an address or an id keeps its end, which is often what matters."""
    if len(text) <= length:
        return text
    if " " in text or len(text) > LONGEST_READ:
        return f"{text[: length - 1]}…"
    return f"{text[: length // 2]}…{text[length // 2 + 1 - length :]}"


def _compared(args: Args, mask: Mask) -> dict[Path, Argument]:
    return dict(_leaves(mask(abridged(dict(args), COMPARED, COMPARED // 2)), ()))


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Argument]]:
    if isinstance(value, dict | list) and (value or not path):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, name))
    else:
        is_string = isinstance(value, str)
        yield path, Argument(path, value if is_string else json.dumps(value), is_string)


def _parted(group: list[Key], values: Mapping[Key, Mapping[Path, Argument]]) -> dict[Argument, list[Key]]:
    """The calls by what they have at the first place where they do not all agree."""
    for path in dict.fromkeys(chain.from_iterable(values[key] for key in group)) if group[1:] else ():
        found = [values[key].get(path, Argument(path, None)) for key in group]
        parts = defaultdict(list)
        for key, one in zip(group, _where_they_part(found), strict=True) if len(set(found)) > 1 else ():
            parts[one].append(key)
        if len(parts) > 1:
            return parts
    return {}


def _where_they_part(values: list[Argument]) -> list[Argument]:
    texts = list({one.text for one in values if one.text is not None})
    agreed = len(commonprefix(texts)) if texts[1:] else 0  # noqa: RUF071 (these are texts, not paths)
    return [one._replace(text=one.text and _around(one.text, agreed)) for one in values]


def _around(text: str, place: int) -> str:
    start = max(min(place - LEAD, len(text) - DIFFERENCE_ROOM), 0)
    end = start + DIFFERENCE_ROOM
    return f"{'…' if start else ''}{text[start:end]}{'…' if text[end:] else ''}"
