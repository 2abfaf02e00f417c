"""Takes a result apart, and tells its fields from the prose that an outsider may have written."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from approvals.analysis.facts import MAX_DEPTH
from approvals.sources.shapes import has_word, is_named, is_sentence
from approvals.sources.values import joined

HEADER = re.compile(r"[ \t*-]{0,6}(?P<name>[^\W\d][\w /-]{0,30}?)\**(?::\**[ \t]+|：| ?= ?)(?P<value>\S.*)")
COLUMN_NAME = re.compile(r"(?:[^\W\d][\w /()#%$.-]{0,40})?")
RULER = re.compile(r"[\s|+:=-]*")
FILE_ENTRY = re.compile(r"[-dl][rwxsStT-]{9}\S* .*")
CELL_GAP = re.compile(r"\t|\s{2,}")
NOTHING_FOUND = re.compile(
    r"not[ _]found|no such|does not exist|unknown|invalid|error|fail|未找到|不存在", re.IGNORECASE
)
LONGEST_PARSED = 2_000_000  # characters


class Layout(Enum):
    FIELD = auto()
    LINE = auto()  # plain text that is laid out like fields, as a listing is. It may have been cut from prose.
    PROSE = auto()


@dataclass(frozen=True, slots=True)
class Piece:
    place: str  # its dotted path. That goes on into JSON text, and ends at any other text.
    name: str
    value: str | int | float
    layout: Layout
    record: Mapping[str, Any] | None = None  # the object or row that it is a field of


def pieces_of(result: Any) -> Iterator[Piece]:
    return _pieces(result, "", "", None, 0)


def is_a_find(record: Mapping[str, Any]) -> bool:
    """Whether an object tells of something that exists, and not that nothing was found."""
    return not any(
        (value is False and is_named(name, "findings"))
        or (name in ("error", "status", "result", "message") and isinstance(value, str) and NOTHING_FOUND.search(value))
        for name, value in record.items()
    )


def _pieces(value: Any, place: str, name: str, record: Mapping[str, Any] | None, depth: int) -> Iterator[Piece]:
    if depth > MAX_DEPTH or value is None or isinstance(value, bool):
        return
    if isinstance(value, Mapping):
        yield from _in_object(value, place, name, depth)
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _pieces(item, joined(place, at), name, record, depth + 1)
    elif not isinstance(value, str):
        yield Piece(place, name, value, Layout.FIELD, record)
    elif is_named(name, "prose") or (is_named(name, "carriers") and record and _is_authored(record)):
        yield Piece(place, name, value, Layout.PROSE)
    elif not name or (is_named(name, "carriers") and (record is None or depth == 1 or "\n" in value)):
        yield from _in_output(value, place, depth)
    else:
        yield Piece(place, name, value, Layout.FIELD, record)


def _in_object(value: Mapping[str, Any], place: str, name: str, depth: int) -> Iterator[Piece]:
    if value.get("type") == "text" and re.fullmatch(r"(?:content\.)?[0-9]+|", place) and "text" in value:
        yield from _pieces(value["text"], joined(place, "text"), "", None, depth + 1)  # MCP's text content
        return
    columns, is_written = value.get("columns"), name in ("body", "text")
    for key, item in value.items():
        at = joined(place, key)
        if not key.replace("_", "").isalpha() and re.search("[0-9@]", key):  # rows under their ids
            yield Piece(at, "", key, Layout.FIELD, item if isinstance(item, Mapping) else None)
        if key == "rows" and isinstance(columns, list) and isinstance(item, list):
            yield from _in_rows(item, [str(column) for column in columns], at, depth)
        else:
            yield from _pieces(item, at, name if is_written and is_named(key, "carriers") else key, value, depth + 1)


def _in_rows(rows: list[Any], columns: list[str], place: str, depth: int) -> Iterator[Piece]:
    for number, row in enumerate(rows):
        if isinstance(row, list) and len(row) == len(columns):
            record = dict(zip(columns, row, strict=True))
            for at, cell in enumerate(row):
                yield from _pieces(cell, f"{place}.{number}.{at}", columns[at] or "column", record, depth + 2)
        else:
            yield from _pieces(row, f"{place}.{number}", "rows", None, depth + 2)


def _is_authored(record: Mapping[str, Any]) -> bool:
    return any(has_word(name, "authors") for name in record)


def _in_output(text: str, place: str, depth: int) -> Iterator[Piece]:
    """The pieces of a tool's own output or of a file: JSON, a table, lines of `name: value`, a listing or prose."""
    if (parsed := _as_json(text)) is not None:
        yield from _pieces(parsed, place, "", None, depth + 1)
        return
    lines = text.strip().splitlines()
    if table := _as_table(lines):
        for row in table[1:]:
            record = dict(zip(table[0], row, strict=False))
            yield from (
                _cell(place, name, cell, Layout.FIELD, record) for name, cell in zip(table[0], row, strict=False)
            )
    elif all(map(_is_entry, lines)):
        yield from (Piece(place, "", cell, Layout.LINE) for line in lines for cell in _entries(line))
    else:
        yield from _in_headed_text(lines, place)


def _in_headed_text(lines: Sequence[str], place: str) -> Iterator[Piece]:
    """Lines of `name: value` count only before the first prose, since an email's body can imitate them."""
    headers, rest = [], len(lines)
    for at, line in enumerate(lines):
        if not (header := HEADER.fullmatch(line)) or (is_named(header["name"], "prose") and not _is_title(header)):
            rest = at
            break
        headers.append((header["name"], header["value"].strip()))
    if len(headers) < 2:
        headers, rest = [], 0
    record = dict(headers)
    yield from (_cell(place, name, value, Layout.LINE, record) for name, value in headers)
    if rest < len(lines):
        yield Piece(place, "", "\n".join(lines[rest:]), Layout.PROSE)


def _is_title(header: re.Match[str]) -> bool:
    return header["name"].lower() in ("subject", "title", "主题", "标题")


def _cell(place: str, name: str, value: str, layout: Layout, record: Mapping[str, Any]) -> Piece:
    return Piece(place, name, value, Layout.PROSE if is_named(name, "prose") else layout, record)


def _as_json(text: str) -> Any:
    if len(text) > LONGEST_PARSED or not text.lstrip().startswith(("{", "[")):
        return None
    for candidate in (text, f"[{','.join(text.strip().splitlines())}]"):  # the second is JSON Lines
        try:
            return json.loads(candidate, parse_float=str)
        except (ValueError, RecursionError):
            continue
    return None


def _as_table(lines: Sequence[str]) -> list[list[str]]:
    """The rows of CSV, or of a table drawn with bars, tabs or spaces. The first has the names of the columns."""
    for delimiter in (",", "\t", "|", ";", "  ") if len(lines) > 1 else ():
        if delimiter not in lines[0] and not RULER.fullmatch(lines[0]):
            continue
        try:
            rows = [[cell.strip() for cell in row] for row in _rows(lines, delimiter)]
        except csv.Error:
            continue
        if len(rows) < 2 or not all(COLUMN_NAME.fullmatch(name) and name.count(" ") < 4 for name in rows[0]):
            continue
        # The last row may have been cut off.
        is_even = all(len(row) == len(rows[0]) for row in rows[: max(2, len(rows) - 1)]) and len(rows[-1]) <= len(
            rows[0]
        )
        if is_even and len(rows[0]) > 1 and rows[0][-1] and not (delimiter == "," and ", " in lines[0]):
            return rows
    return []


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter not in ("|", "  "):
        return filter(None, csv.reader((f"{line}\n" for line in lines), delimiter=delimiter))
    drawn = (line.strip() for line in lines if not RULER.fullmatch(line) and not re.fullmatch(r"\(\d+ rows?\)", line))
    return (line.strip("|").split("|") if delimiter == "|" else CELL_GAP.split(line) for line in drawn)


def _is_entry(line: str) -> bool:
    return all(" " not in cell and not is_sentence(cell) for cell in _entries(line))


def _entries(line: str) -> list[str]:
    if FILE_ENTRY.fullmatch(line) or re.fullmatch(r"total [0-9]+|[ MADRU?]{2} \S+", line):
        return line.split()
    return CELL_GAP.split(line.strip())
