"""The few arguments that stand for a call in one line, and those that tell it from the calls beside it.

Everything is masked before it is cut, since half a credential would no longer be recognised.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain
from os.path import commonprefix
from typing import Any, NamedTuple, TypeVar

from approvals.masking import masked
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
DIFFERENCE_ROOM = 40
LEAD = 12  # characters before the place where two texts part
SPACES = re.compile(r"[ \t\r\n]+")  # any other kind is a hidden character, and must stay to be shown as one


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


def key_arguments(args: Args, room: int, mask: Mask = masked) -> Selection:
    """As many arguments as fit in about `room` characters. Numbers and names come before prose."""
    part = abridged(dict(sorted(args.items(), key=lambda item: _bulk(item[1]))), READ, LONGEST_READ)
    order = {name: place for place, name in enumerate(args)}
    found = sorted(_arguments(mask(part), ()), key=lambda one: order.get(str(one.path[0]), len(order)))
    lengths: dict[Argument, int] = {}
    for one in sorted(found, key=lambda one: _rank(one, is_first=one is found[0])):
        length = min(len(one.text or ""), LEAST_ROOM)
        cost = len(one.name) + length + len(', =""')
        if cost <= room and len(lengths) < MAX_SHOWN:
            lengths[one], room = length, room - cost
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


def as_call(tool: str, args: Args, room: int, first: Sequence[Argument] = (), mask: Mask = masked) -> str:
    """A call as a program would write it, such as `pay(payee="ann")`. The arguments in `first` are sure to be there."""
    sure = [_assigned(one) for one in first if one.text is not None]
    others, has_more = key_arguments(args, room - sum(map(len, sure)), mask)
    paths = {one.path for one in first}
    shown = [*sure, *(_assigned(one) for one in others if one.path not in paths), *"…" * has_more]
    return f"{tool}({', '.join(shown)})"


def _assigned(one: Argument) -> str:
    return f"{one.name}={json.dumps(one.text, ensure_ascii=False) if one.is_string else one.text}"


def _bulk(value: Any) -> int:
    """Small values are read first, so that a long one cannot use up what is read."""
    return 1 if isinstance(value, dict | list) else 2 if isinstance(value, str) and len(value) > 200 else 0


def _arguments(value: Any, path: Path) -> Iterator[Argument]:
    if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(one, dict | list) for one in value)):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _arguments(item, (*path, name))
    elif value not in ("", []):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield Argument(path, SPACES.sub(" ", text), isinstance(value, str))


def _rank(one: Argument, *, is_first: bool) -> tuple[bool, int]:
    is_in_later_item = any(isinstance(part, int) and part > 0 for part in one.path)
    if not one.is_string and one.text in ("false", "null"):
        return is_in_later_item, 3
    is_number = not one.is_string and (one.text or "").lstrip("-")[:1].isdigit()
    return is_in_later_item, 0 if is_first or is_number else 2 if _is_prose(one) else 1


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
