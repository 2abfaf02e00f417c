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
SEARCH = "search"  # the subject of a search that does not say what it finds
ANY_KIND = "*"  # a long id of a well-known kind, which an id of another such kind must not find


def subject_of(tool: str, tables: Iterable[str]) -> str:
    """What a call's bare `id` is the id of: its one table, or else the last word of its tool's name."""
    first, *others = sorted(tables) or [tool]
    noun = "" if others else _noun(first)
    names_a_place = not (first.lower().endswith("s") or _is_kind(noun))  # as search_calendar does
    return SEARCH if first == tool and SEARCH in _words(tool) and names_a_place else noun


def record_forms(form: str, piece: Piece, subject: str) -> list[str]:
    """The forms under which the record is kept whose own id this is. Order 7 is not customer 7."""
    if not form.isdecimal():
        return [form]
    holders = [part for part in piece.place.split(".")[:-1] if not part.isdecimal()]
    holder = _noun(holders[-1]) if holders else ""
    noun = _noun(piece.name) or (holder if _is_kind(holder) else subject)
    if not noun:
        return [form + OF]
    long = form + OF + ANY_KIND if _is_kind(noun) else form
    return [form + OF + noun, *([long] if len(form) >= SHORTEST_UNIQUE else [])]


def forms_naming(form: str, name: str, subject: str) -> list[str]:
    """The forms under which to seek the record that a call's id names, the surest first."""
    if not form.isdecimal():
        return [form]
    noun = _noun(name) or subject
    long = [form, form + OF, *([] if _is_kind(noun) else [form + OF + ANY_KIND])]
    return [form + OF + noun, form + OF + SEARCH, *(long if len(form) >= SHORTEST_UNIQUE else [])]


def is_named_alike(place: str, name: str, subject: str) -> bool:
    """Whether a result's field and a call's id are named after the same thing, as `order_id` and `orderId` are."""
    return _noun(place.rpartition(".")[2]) == (_noun(name) or subject) != ""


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


def _is_kind(noun: str) -> bool:
    return is_named(noun, "kinds")


def _words(name: str) -> list[str]:
    return [word.lower() for word in WORD.findall(name[-100:])]


def _noun(name: str) -> str:
    nouns = [word for word in _words(name) if not is_named(word, "ids") and word not in ("number", "no", "by")]
    return nouns[-1].removesuffix("s") if nouns else ""
