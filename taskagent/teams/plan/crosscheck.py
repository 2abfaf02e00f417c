"""Compares what members claim about the same thing. A single source is not verification."""

import json
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Basis = Literal["agreed", "settled", "single_source", "conflict", "unsettled"]
URL = re.compile(r"https?://(?:[^/@]*@)?(?:www\.)?([^/?]*?)(?::(?:80|443))?(?=[/?]|$)(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Testimony:
    """One claim, with who made it and the events in its task's journal that back it."""

    member: str
    subject: str
    value: Any
    source: str
    statement: str = ""
    task: str = ""
    events: tuple[int, ...] = ()


@dataclass(frozen=True)
class Verdict:
    """What is known of one subject. In a standing conflict, the value is the one that most sources give."""

    basis: Basis
    support: tuple[Testimony, ...]
    against: tuple[Testimony, ...]

    @property
    def subject(self) -> str:
        return self.support[0].subject

    @property
    def value(self) -> Any:
        return self.support[0].value

    @property
    def statement(self) -> str:
        return self.support[0].statement

    @property
    def is_verified(self) -> bool:
        return self.basis in ("agreed", "settled")

    @property
    def needs_recheck(self) -> bool:
        return self.basis == "conflict"

    def recheck_inputs(self) -> dict[str, Any]:
        """Sorted apart, so that the neutral agent cannot tell who said what, or how many."""
        everyone = self.support + self.against
        values = _grouped(everyone, lambda one: value_key(one.value))
        return {
            "subject": self.subject,
            "values": [values[key][0].value for key in sorted(values)],
            "sources": sorted({one.source for one in everyone}),
        }


def cross_check(claims: Iterable[Testimony], rechecks: Iterable[Testimony] = ()) -> list[Verdict]:
    """A verdict for each subject, in the order first claimed. `rechecks` are the neutral agent's claims so far."""
    second_looks = _grouped(rechecks, lambda one: subject_key(one.subject))
    subjects = _grouped(claims, lambda one: subject_key(one.subject))
    return [_verdict(said, second_looks.get(key, [])) for key, said in subjects.items()]


def subject_key(subject: str) -> str:
    return _folded(subject).rstrip(".:?").removeprefix("the ")


def value_key(value: Any) -> str:
    """12, 12.0 and "12" agree. "1.10" and "1.1" do not, because they may be versions."""
    match value:
        case str():
            return _folded(value)
        case float() if value.is_integer():
            return str(int(value))
        case list():
            return json.dumps([value_key(inner) for inner in value], ensure_ascii=False)
        case dict():
            return json.dumps({name: value_key(value[name]) for name in sorted(value)}, ensure_ascii=False)
    return json.dumps(value)


def source_key(source: str) -> str:
    """Two spellings of one place are one source."""
    place = _folded(source).partition("#")[0]
    if url := URL.fullmatch(place):
        place = url[1] + url[2]
    return posixpath.normpath(place.partition("?")[0] if url else place).lstrip("/").removeprefix("workspace/")


def _verdict(said: list[Testimony], rechecked: list[Testimony]) -> Verdict:
    if len(_sides(said)) == 1:
        return Verdict("agreed" if _count_sources(said) > 1 else "single_source", tuple(said), ())
    sides = _sides(said + rechecked)
    found = list(_sides(rechecked))
    is_settled = len(found) == 1 and _count_sources(sides[found[0]]) > 1
    support = sides.pop(found[0] if is_settled else max(sides, key=lambda key: _count_sources(sides[key])))
    against = tuple(one for side in sides.values() for one in side)
    return Verdict("settled" if is_settled else "unsettled" if rechecked else "conflict", tuple(support), against)


def _sides(said: Sequence[Testimony]) -> dict[str, list[Testimony]]:
    return _grouped(said, lambda one: value_key(one.value))


def _count_sources(said: Sequence[Testimony]) -> int:
    return len({source_key(one.source) for one in said})


def _grouped(said: Iterable[Testimony], key: Callable[[Testimony], str]) -> dict[str, list[Testimony]]:
    groups: dict[str, list[Testimony]] = {}
    for one in said:
        groups.setdefault(key(one), []).append(one)
    return groups


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
