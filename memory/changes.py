"""What an edit changed in a call's arguments, in terms that can apply to another call."""

import json
import math
import re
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
        """What its rivals are also about: the argument, or one item's place in a list."""
        return [self.path] if self.verb in ("set", "unset") else [self.path, self.value]

    def __str__(self) -> str:
        value = f"“{self.value}”" if isinstance(self.value, str) else json.dumps(self.value)
        return WORDINGS[self.verb].format(".".join(self.path), value)

    def found_in(self, args: Mapping[str, Any]) -> Any:
        """What a call has for its argument, if anything."""
        found: Any = args
        for name in self.path:
            found = found.get(name) if isinstance(found, Mapping) else None
        return found

    def is_in(self, args: Mapping[str, Any]) -> bool:
        """Whether a call is already as it wants."""
        found = self.found_in(args)
        if self.verb in ("set", "unset"):
            return bool(found == self.value)
        return (isinstance(found, list) and self.value in found) == (self.verb == "add")

    def apply(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """A changed copy. Arguments of another shape than the change expects are left as they are."""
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
    """Those that turn one into the other, leaving out prose and secrets. Swap the two for what an edit undid."""
    if before == after or any(map(UNQUOTABLE.search, path)):
        return
    if isinstance(before, dict | None) and isinstance(after, dict | None):
        for name in sorted({*(before or {}), *(after or {})}):
            yield from changes((before or {}).get(name), (after or {}).get(name), (*path, name))
    elif isinstance(before, list | None) and isinstance(after, list | None):
        yield from _list_changes(before or [], after or [], path)
    elif _is_setting(after) and (before is None or _is_setting(before)):
        yield Change("set", path, _plain(after))


def _list_changes(before: list[Any], after: list[Any], path: Path) -> list[Change]:
    old, new = ({_plain(item) for item in items if _is_setting(item)} for items in (before, after))
    found = [Change("add", path, item) for item in new - old] + [Change("remove", path, item) for item in old - new]
    return found if len(found) <= MAX_ITEMS else []


def _is_setting(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= MAX_VALUE and MASK not in value and not UNQUOTABLE.search(value)
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def _plain(value: Any) -> Any:
    """A form sends 5.0 where the API sends 5, and they are the same correction."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
