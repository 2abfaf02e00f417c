"""Records as JSON and as tables. The content says which a file is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.curation.json_files import items_of, json_values
from taskagent.curation.memory_records import COLUMNS, Record
from taskagent.plain_text import decode
from taskagent.spreadsheets import Row, SpreadsheetError, csv_lines, read_rows
from taskagent.spreadsheets.json_lines import json_line
from taskagent.spreadsheets.writing import FORMULA

MAX_BYTES = 10 * 2**20
CONTENT_TYPES = {"jsonl": "application/jsonl; charset=utf-8", "csv": "text/csv; charset=utf-8"}
# The apostrophe that keeps a cell from being a formula. Text that begins so itself gets another, to come back whole.
GUARDED = re.compile(rf"'+(?:{FORMULA.pattern})")
JSON = re.compile(r"[\s\ufeff]*(\{|\[\s*[{\]])")

Lines = Iterator[tuple[str, Record]]


def write(records: Iterable[Record], extension: str) -> Iterator[bytes]:
    if extension == "csv":
        return csv_lines(COLUMNS, ([_guarded(record[name]) for name in COLUMNS] for record in records))
    return map(json_line, records)


def read(content: bytes, encoding: str | None = None) -> tuple[Lines, str]:
    """Each record after its place in the file, and the encoding if that was a guess."""
    if len(content) > MAX_BYTES:
        raise ValidationError(_("The file is larger than %d MB. Split it into parts.") % (MAX_BYTES // 2**20))
    text, found = decode(content, encoding) or ("", "")
    guess = "" if encoding or text.isascii() or found.startswith("utf") else found
    if JSON.match(text):
        return _objects(text), guess
    try:
        first, *others = read_rows(content, encoding)
    except SpreadsheetError as error:
        raise ValidationError(str(error)) from None
    if any(_header(sheet.rows) for sheet in others):
        raise ValidationError(_("Only a workbook's first sheet is read. Move the memories there."))
    return _table(first.rows), guess


def _objects(text: str) -> Lines:
    for start, value in json_values(text):
        match value:
            case list(items) | {"memories": list(items)} | {"items": list(items)}:
                found = items_of(start, items)
            case _:
                found = iter([(start, value)])
        for place, pairs in found:
            if not isinstance(pairs, dict):
                raise ValidationError(_("%s is not a JSON object.") % place)
            yield place, dict(zip(_columns(tuple(pairs), place), pairs.values(), strict=True))


def _table(rows: list[Row]) -> Lines:
    header = _header(rows)
    if header is None:
        raise ValidationError(_("No row names the columns. It needs at least kind and text."))
    columns = _columns(tuple(header.cells), _("Line %d") % header.line)
    for row in rows:
        if row.line <= header.line or row.cells == header.cells:
            continue
        if "".join(row.cells[len(columns) :]).strip():
            raise ValidationError(_("Line %d has more cells than the header. Put its text in quotes.") % row.line)
        yield _("Line %d") % row.line, {name: _unguarded(row.cell(place)) for place, name in enumerate(columns)}


def _header(rows: Sequence[Row]) -> Row | None:
    return next((row for row in rows[:100] if {"kind", "text"} <= set(map(_column, row.cells))), None)


def _columns(given: Sequence[str], place: str) -> list[str]:
    """Other columns are ignored, but not a misspelt one: without its owner, a memory would be everyone's."""
    names = [_column(name) for name in given]
    if repeated := next((name for name in COLUMNS if names.count(name) > 1), None):
        raise ValidationError(_("%(place)s has %(name)s twice.") % {"place": place, "name": repeated})
    for name in names:
        if (meant := _meant(name)) and meant not in names:
            words = _("%(place)s has “%(name)s”. Write %(meant)s, or remove it.")
            raise ValidationError(words % {"place": place, "name": name, "meant": meant})
    return names


@lru_cache(maxsize=1000)
def _meant(name: str) -> str:
    return "".join(get_close_matches(name, COLUMNS, n=1, cutoff=0.75))


def _column(name: str) -> str:
    return "_".join(name[:100].strip("\ufeff\u200b").casefold().replace("-", " ").split())


def _guarded(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and GUARDED.match(value) else value


def _unguarded(cell: str) -> str:
    return cell[1:] if GUARDED.match(cell) else str(cell)
