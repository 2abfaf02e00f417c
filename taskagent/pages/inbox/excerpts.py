"""Cuts from a result or a text the part that shows a value: the record that holds it, or its sentence.

Each is masked before it is cut, since half a credential would no longer be recognised.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

from approvals.masking import SECRET_NAME, masked
from approvals.sources.results import Layout, Piece
from approvals.sources.shapes import shape_of
from approvals.sources.source import Shape
from approvals.sources.values import plain_values
from approvals.values import abridged
from literals.forms import CLOCK, DAY, IN_GROUPS, SPAN, TOKEN, form_of, shifted, times_in, tokens_in
from literals.json_values import occurrences

MAX_FIELDS = 8
MAX_ITEMS = 6  # of a list in a record
LONGEST_FIELD = 240  # characters
REACH = 200  # characters of a sentence on either side of the value
MASKED_REACH = 10_000  # as long as a credential can be
SEARCHED_BY_FORM = 50_000
JOINED_BEFORE, JOINED_AFTER = re.compile(r"\w[.+-]", re.ASCII), re.compile(r"[.+-]\w", re.ASCII)
SENTENCE_END = re.compile(r"[.!?]\s+|[。！？\n]\s*")

Echoes = tuple[str, ...]  # further secrets to hide, as `masked` takes them


class Quotation(NamedTuple):
    before: str
    value: str  # as it is written there. Empty if it could not be pointed out
    after: str


class Field(NamedTuple):
    name: str
    text: str
    is_marked: bool = False


@dataclass(frozen=True)
class Sought:
    """A value, however a text may have written it."""

    value: str
    today: date

    def span_in(self, text: str) -> tuple[int, int] | None:
        value = self.value.removesuffix("…")
        spans = spans_of(value, text) or spans_of(re.sub("[_-]", " ", value), text)
        return spans[0] if spans else next(self._spans_by_form(text[:SEARCHED_BY_FORM]), None)

    def _spans_by_form(self, text: str) -> Iterator[tuple[int, int]]:
        form, lower = form_of(self.value), text.replace("İ", "i").lower()  # the one letter that would grow
        forms = {form, shifted(form, -2)} if form.isdecimal() and form.isascii() else {form}  # it may count cents
        for pattern in (DAY, CLOCK, SPAN, IN_GROUPS, TOKEN):
            for found in pattern.finditer(lower):
                written = found[0].rstrip(".,:/")
                meant = tokens_in(written) if pattern in (IN_GROUPS, TOKEN) else times_in(written, self.today)
                if not forms.isdisjoint(meant):
                    yield found.start(), found.start() + len(written)


def spans_of(value: str, text: str) -> list[tuple[int, int]]:
    """Where it stands by itself, or failing that, inside a longer value such as jo.ann@shop.example."""
    spans = occurrences(value, text)
    alone = [
        (start, end)
        for start, end in spans
        if not (JOINED_BEFORE.fullmatch(text, max(start - 2, 0), start) or JOINED_AFTER.match(text, end))
    ]
    return alone or spans


def quotation(sought: Sought, texts: Sequence[str], echoes: Echoes) -> Quotation | None:
    """The first sentence that has the value, or else the start of the first text."""
    for whole in texts:
        if span := sought.span_in(whole):
            text = masked(whole[max(span[0] - MASKED_REACH, 0) : span[1] + MASKED_REACH], echoes)
            if span := sought.span_in(text):
                return _sentence(text, *span)
    return Quotation(_cut(masked(texts[0][:MASKED_REACH], echoes), 2 * REACH), "", "") if texts else None


def piece_at(pieces: Sequence[Piece], place: str, sought: Sought) -> Piece | None:
    """The cells of a CSV text share one place, so the value tells them apart."""
    there, form = [one for one in pieces if one.place == place], form_of(sought.value)
    literal = [one for one in there if sought.value.lower() in str(one.value).lower()]
    for candidates in (literal, there):  # to compare every cell by its form is slow
        exact = (one for one in candidates if form_of(one.value) == form)
        within = (one for one in candidates if sought.span_in(str(one.value)))
        if found := next(exact, None) or next(within, None):
            return found
    return there[0] if len(there) == 1 else None


def is_secret(piece: Piece) -> bool:
    """Whether it stands anywhere under a name such as `password`, which its own record does not show."""
    return any(SECRET_NAME.search(name[-40:]) for name in (*piece.place.split("."), piece.name))


def record_of(piece: Piece, pieces: Sequence[Piece]) -> Mapping[str, Any] | None:
    """The object or row that the piece belongs to. Prose does not say, but the fields beside it do."""
    if piece.record or piece.layout != Layout.PROSE:
        return piece.record
    parent = piece.place.rpartition(".")[0]
    beside = (one for one in pieces if one.record and one.place.rpartition(".")[0] == parent)
    return next((one.record for one in beside if one.place == piece.place or piece.name in (one.record or ())), None)


def fields_of(record: Mapping[str, Any], marked: Piece, echoes: Echoes) -> list[Field]:
    """Its values that are not empty, in its own order. Those of a list are joined."""
    grouped = defaultdict(list)
    for path, _name, value in islice(plain_values(masked(abridged(record, 5 * MASKED_REACH), echoes)), 1000):
        if value not in (None, ""):
            name = ".".join(part for part in path.split(".") if not part.isdecimal()) or path
            grouped[name].append(value if isinstance(value, str) else json.dumps(value))
    return [
        Field(_cut(name, 40), _joined(texts), name == marked.name and marked.layout != Layout.PROSE)
        for name, texts in grouped.items()
    ]


def telling(fields: Sequence[Field]) -> list[Field]:
    """The few by which a person would know the record: names, dates and people before codes, links and flags."""

    def rank(field: Field) -> int:
        shape = shape_of(field.text, field.name)
        if field.is_marked:
            return 0
        if shape == Shape.ID or field.text in ("true", "false") or "://" in field.text:
            return 3
        return 2 if "." in field.name and shape != Shape.DATE and "@" not in field.text else 1

    kept = sorted(fields, key=rank)[:MAX_FIELDS]
    return [field for field in fields if field in kept]


def pattern_of(value: str) -> str:
    """What two addresses, or two ids of one series, have in common. Empty for a bare number or any other value."""
    shape = shape_of(value)
    if shape == Shape.ADDRESS:
        return "web" if "/" in value else "mail" if "@" in value else "phone"
    return re.sub("[0-9]+", "0", value.lower()) if shape == Shape.ID and not value.isdecimal() else ""


def _sentence(text: str, start: int, end: int) -> Quotation:
    before = SENTENCE_END.split(text[:start])[-1]
    stop = SENTENCE_END.search(text, end)
    after = text[end : stop.end() if stop else None].rstrip()
    return Quotation(before if len(before) <= REACH else f"…{before[-REACH:]}", text[start:end], _cut(after, REACH))


def _joined(texts: list[str]) -> str:
    shown = ", ".join(_cut(text, LONGEST_FIELD) for text in texts[:MAX_ITEMS])
    return f"{shown}, … ({len(texts)})" if texts[MAX_ITEMS:] else shown


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length].rstrip()}…"
