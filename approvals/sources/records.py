"""Which object in a result is the record that an id names, and whether a look-up found one."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

from approvals.sources.results import MAX_FIELDS, Fields, Layout, Piece
from approvals.sources.shapes import has_word, is_named, shape_of
from approvals.sources.source import Shape
from approvals.sources.values import plain_values
from literals.forms import form_of
from literals.json_values import WORD

NOTHING_FOUND = re.compile(r"not[ _]found|no such|not exist|unknown|invalid|error|未找到|不存在", re.IGNORECASE)
VERDICTS = ("error", "status", "result", "message")
OF = "\t"  # joins an id and what it is the id of. No value's form has one.
SHORTEST_UNIQUE = 4  # digits. A smaller number is as likely the id of a row in another table.


def subject_of(tool: str, tables: Iterable[str]) -> str:
    """What a call's bare `id` is the id of: its one table, or else the last word of its tool's name."""
    first, *others = sorted(tables) or [tool]
    return "" if others else _noun(first)


def record_forms(form: str, name: str, subject: str) -> list[str]:
    """The forms under which an id's record is kept, the surest first. Order 7 is not customer 7."""
    if not form.isdecimal():
        return [form]
    noun = _noun(name) or subject
    return [*([f"{form}{OF}{noun}"] if noun else []), *([form] if len(form) >= SHORTEST_UNIQUE or not noun else [])]


def names_its_record(piece: Piece) -> bool:
    """Whether an id is its record's own, as against that of another which the record refers to."""
    record = piece.record or {}
    if piece.name in ("", "id") or "id" in record:
        return bool(record) and piece.name in ("", "id")
    fields = islice(record.items(), MAX_FIELDS)
    ids = (name for name, one in fields if isinstance(one, str | int) and shape_of(one, name) == Shape.ID)
    return piece.name == next(ids, None)


def is_found(piece: Piece, echoes: Collection[str]) -> bool:
    """Whether a value that the call itself gave came back as a field of a record that has more to tell."""
    path = piece.place.split(".")
    if not piece.record or piece.layout == Layout.PROSE or _found_nothing(piece.record):
        return False
    if any(has_word(name, "requests") for name in (piece.name, *path[-3:-1])):
        return False
    values = (one for _, _, one in islice(plain_values(piece.record), MAX_FIELDS) if one and one is not True)
    news = [one for one in values if form_of(str(one)[:200]) not in echoes]
    return len(news) >= (1 if any(map(str.isdecimal, path)) else 2)


def _found_nothing(record: Fields) -> bool:
    return any(
        (not value and is_named(name, "findings"))
        or (name in VERDICTS and isinstance(value, str) and NOTHING_FOUND.search(value[:200]))
        for name, value in islice(record.items(), MAX_FIELDS)
    )


def _noun(name: str) -> str:
    words = [word.lower() for word in WORD.findall(name[-100:])]
    nouns = [word for word in words if not is_named(word, "ids") and word not in ("number", "no", "by")]
    return nouns[-1].removesuffix("s") if nouns else ""
