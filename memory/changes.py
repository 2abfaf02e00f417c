"""What an edit changed in a call's arguments, in terms that can apply to another call."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

MASK = "•••"
MAX_VALUE = 120  # longer text is prose
MAX_ITEMS = 10  # a list with more changes was rewritten
PLACEHOLDER = re.compile(r"\[secret:[0-9a-f]{12}\]")  # it stands for a credential, but only in its own task
UNQUOTABLE = re.compile(rf"[\x00-\x1f\ud800-\udfff]|{PLACEHOLDER.pattern}")
WORDINGS = {"set": "set {0} to {1}", "unset": "leave out {0}", "add": "add {1} to {0}", "remove": "remove {1} from {0}"}

Path = tuple[str, ...]
RECORD = "order|invoice|ticket|issue|case|booking|shipment|tracking|transaction|payment|receipt|serial"
NUMBERING = "id|number|no|nr|num|ref|reference"
RECORD_ARGUMENT = re.compile(rf"(({RECORD})[ _-]?({NUMBERING})?|{NUMBERING})s?", re.IGNORECASE)
DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")


@dataclass(frozen=True)
class Change:
    verb: Literal["set", "unset", "add", "remove"]
    path: Path
    value: Any

    @classmethod
    def from_json(cls, detail: Mapping[str, Any]) -> "Change":
        return cls(detail["verb"], tuple(detail["path"]), detail["value"])

    def as_json(self) -> dict[str, Any]:
        return {"verb": self.verb, "path": list(self.path), "value": self.value}

    @property
    def topic(self) -> list[Any]:
        """What it is about: the argument, or one item of a list. Changes with the same topic are rivals."""
        return [self.path] if self.verb in ("set", "unset") else [self.path, self.value]

    def __str__(self) -> str:
        value = f"“{self.value}”" if isinstance(self.value, str) else json.dumps(self.value)
        return WORDINGS[self.verb].format(".".join(self.path), value)

    def found_in(self, args: Mapping[str, Any]) -> Any:
        """The value that these arguments have at its path, or None."""
        found: Any = args
        for name in self.path:
            found = found.get(name) if isinstance(found, Mapping) else None
        return found

    def dropped_from(self, args: Mapping[str, Any]) -> Any:
        """The value that applying it would take out of these arguments, or None."""
        if self.verb == "add" or self.is_in(args):
            return None
        return self.value if self.verb == "remove" else self.found_in(args)

    def is_in(self, args: Mapping[str, Any]) -> bool:
        """Whether applying it to these arguments would change nothing."""
        found = self.found_in(args)
        if self.verb in ("set", "unset"):
            return bool(found == self.value)
        return (isinstance(found, list) and self.value in found) == (self.verb == "add")

    def apply(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Returns a changed copy. Arguments of another shape than the change expects are left as they are."""
        name, *rest = self.path
        old = args.get(name)
        if not rest and self.verb == "unset":
            return {other: value for other, value in args.items() if other != name}
        if not rest:
            new = self._applied_to(old)
        elif isinstance(old, dict | None):
            inner = Change(self.verb, tuple(rest), self.value).apply(old or {})
            new = old if inner == (old or {}) else inner
        else:
            new = old
        return dict(args) if new is old else {**args, name: new}

    def _applied_to(self, old: Any) -> Any:
        if self.verb == "set":
            return old if isinstance(old, list | dict) else self.value
        if self.verb == "add" and isinstance(old, list | None) and self.value not in (old or []):
            return [*(old or []), self.value]
        if self.verb == "remove" and isinstance(old, list):
            return [item for item in old if item != self.value]
        return old


def changes(before: Any, after: Any, path: Path = ()) -> Iterator[Change]:
    """The changes that turn `before` into `after`, leaving out prose and secrets."""
    if before == after or any(map(UNQUOTABLE.search, path)):
        return
    if isinstance(before, dict | None) and isinstance(after, dict | None):
        for name in sorted({*(before or {}), *(after or {})}):
            yield from changes((before or {}).get(name), (after or {}).get(name), (*path, name))
    elif isinstance(before, list | None) and isinstance(after, list | None):
        yield from _list_changes(before or [], after or [], path)
    elif _is_setting(after) and (before is None or _is_setting(before)):
        yield Change("set", path, _plain(after))


def is_one_off(change: Change, goal: str) -> bool:
    """Whether it only fixes one case: it is a date, the number of a record, or what the goal had asked for."""
    value = str(change.value)
    names_a_record = RECORD_ARGUMENT.fullmatch(change.path[-1]) and any(map(str.isdigit, value))
    return bool(names_a_record or DATE.search(value)) or is_stated(change.value, goal)


def is_stated(value: Any, goal: str) -> bool:
    """Whether the goal has the value as a whole word or its plural: "bars" states bar, and "barley" does not."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    word, text = (unicodedata.normalize("NFKC", one).casefold().strip() for one in (str(value), goal))
    if len(word) < 2 and word.isascii() and not word.isdigit():
        return False
    return re.search(rf"(?<!\w)(?<!\w[.@]){re.escape(word)}s?(?![.@]?\w)", text, re.ASCII) is not None


def has_figures(change: Change) -> bool:
    """Whether it sets a number, which may be a setting such as a page size, or belong to one case."""
    is_number = isinstance(change.value, int | float) and not isinstance(change.value, bool)
    return change.verb == "set" and (is_number or re.search(r"\d\d", str(change.value)) is not None)


def _list_changes(before: list[Any], after: list[Any], path: Path) -> list[Change]:
    old, new = ({_plain(item) for item in items if _is_setting(item)} for items in (before, after))
    found = [Change("add", path, item) for item in new - old] + [Change("remove", path, item) for item in old - new]
    return found if len(found) <= MAX_ITEMS else []


def _is_setting(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= MAX_VALUE and MASK not in value and not UNQUOTABLE.search(value)
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def _plain(value: Any) -> Any:
    """Turns 5.0 into 5. A form sends the one and the API the other, and they are the same correction."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
