"""Takes a result apart, and tells its fields from the prose that an outsider may have written."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby, islice
from typing import Any

from approvals.analysis.facts import MAX_DEPTH
from approvals.sources.shapes import has_word, is_named, is_sentence
from approvals.sources.values import joined

HEADER = re.compile(r"[ \t*-]{0,6}(?P<name>[^\W\d][\w /-]{0,30}?)\**(?::\**[ \t]+|：| ?= ?)(?P<value>\S.*)")
TITLES = ("subject", "title", "主题", "标题")  # prose that does not run on past its line
COLUMN_NAME = re.compile(r"(?:[^\W\d][\w /()#%$.-]{0,40})?")
RULER = re.compile(r"[\s|+:=-]*|\(\d+ rows?\)")
LISTED_FILE = re.compile(r"[-dl][rwxsStT-]{9}\S* .*|total [0-9]+|[ MADRU?]{1,2} \S+")  # by ls and git status
CELL_GAP = re.compile(r"\t|\s{2,}")
LONGEST_JSON = 2_000_000  # characters
LONGEST_LAID_OUT = 300_000  # characters of other text. The rest is prose.
MAX_FIELDS = 50  # of an object, that are looked at to tell what it is
Fields = Mapping[str, Any]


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
    record: Fields | None = None  # the object or row that it is a field of


def pieces_of(result: Any) -> Iterator[Piece]:
    return _pieces(result, "", "", None, 0)


def _pieces(value: Any, place: str, name: str, record: Fields | None, depth: int) -> Iterator[Piece]:
    if depth > MAX_DEPTH or value is None or isinstance(value, bool):
        return
    if isinstance(value, str):
        yield from _in_text(value, place, name, record, depth)
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _pieces(item, joined(place, at), name, record, depth + 1)
    elif isinstance(value, Mapping):
        yield from _in_object(value, place, name, depth)
    else:
        yield Piece(place, name, value, Layout.FIELD, record)


def _in_object(value: Fields, place: str, name: str, depth: int) -> Iterator[Piece]:
    if value.get("type") == "text" and "text" in value and re.fullmatch(r"(?:content\.)?[0-9]+|", place):
        yield from _pieces(value["text"], joined(place, "text"), "", None, depth + 1)  # MCP's text content
        return
    columns, is_prose = value.get("columns"), is_named(name, "prose")
    for key, item in value.items():
        at = joined(place, key)
        if not key.isalpha() and re.search("[0-9]{2}|[-_#][0-9]|@|^[0-9]", key):  # rows under their ids
            yield Piece(at, "", key, Layout.FIELD, item if isinstance(item, Mapping) else None)
        if key == "rows" and isinstance(columns, list) and isinstance(item, list):
            yield from _in_rows(item, [str(column) for column in columns], at, depth)
        else:
            yield from _pieces(item, at, name if is_prose and is_named(key, "carriers") else key, value, depth + 1)


def _in_rows(rows: list[Any], columns: list[str], place: str, depth: int) -> Iterator[Piece]:
    for number, row in enumerate(rows):
        if isinstance(row, list) and len(row) == len(columns):
            record = dict(zip(columns, row, strict=True))
            for at, cell in enumerate(row):
                yield from _pieces(cell, f"{place}.{number}.{at}", columns[at] or "column", record, depth + 2)
        else:
            yield from _pieces(row, f"{place}.{number}", "rows", None, depth + 2)


def _in_text(text: str, place: str, name: str, record: Fields | None, depth: int) -> Iterator[Piece]:
    if name == "body" and record and _is_http_reply(record) and (parsed := _as_json(text)) is not None:
        yield from _pieces(parsed, place, "", None, depth + 1)
    elif is_named(name, "prose") or (record and is_named(name, "carriers") and _is_written(name, record, depth)):
        yield Piece(place, name, text, Layout.PROSE)
    elif not name and len(text.split(maxsplit=1)) == 1 and not text.lstrip().startswith(("{", "[")):
        yield Piece(place, name, text, Layout.PROSE if is_sentence(text.strip()) else Layout.FIELD)  # the bare answer
    elif not name or (is_named(name, "carriers") and (depth == 1 or "\n" in text)):
        yield from _in_output(text, place, depth)
    else:
        yield Piece(place, name, text, Layout.FIELD, record)


def _is_http_reply(record: Fields) -> bool:
    return "headers" in record and isinstance(record.get("status", record.get("status_code")), int)


def _is_written(name: str, record: Fields, depth: int) -> bool:
    """Whether a field such as `content` holds what somebody wrote, as against a file or a program's output."""
    names = list(islice(record, MAX_FIELDS))
    if any(is_named(one, "paths") for one in names) or name != "content":
        return False
    return depth > 1 or any(has_word(one, "authors") or is_named(one, "ids") for one in names)


def _in_output(text: str, place: str, depth: int) -> Iterator[Piece]:
    """The pieces of a tool's own output or of a file: JSON, a table, a listing, lines of `name: value` or prose."""
    if (parsed := _as_json(text)) is not None:
        yield from _pieces(parsed, place, "", None, depth + 1)
        return
    lines = text[:LONGEST_LAID_OUT].strip().splitlines()
    if table := _as_table(lines):
        for row in table[1:]:
            yield from _in_record(dict(zip(table[0], row, strict=False)), place, Layout.FIELD)
    elif all(map(_is_listed, lines)):
        yield from (Piece(place, "", cell, Layout.LINE) for line in lines for cell in line.split())
    else:
        yield from _in_headed_text(lines, place)
    if len(text) > LONGEST_LAID_OUT:
        yield Piece(place, "", text, Layout.PROSE)


def _in_record(record: Mapping[str, str], place: str, layout: Layout) -> Iterator[Piece]:
    for name, value in record.items():
        yield Piece(place, name, value, Layout.PROSE if is_named(name, "prose") else layout, record)


def _in_headed_text(lines: Sequence[str], place: str) -> Iterator[Piece]:
    """Lines of `name: value` count only until the first prose, since an email's body can imitate them.

    After a blank line they go on only with the same names, as in a list of records.
    """
    blocks = [list(block) for is_gap, block in groupby(lines, lambda line: bool(RULER.fullmatch(line))) if not is_gap]
    names: list[str] = []
    while blocks and len(record := _headers(blocks[0])) > 1 and list(record) == (names or list(record)):
        yield from _in_record(record, place, Layout.LINE)
        names, blocks[0] = list(record), blocks[0][len(record) :]
        if blocks[0]:
            break
        del blocks[0]
    yield Piece(place, "", "\n".join(line for block in blocks for line in block), Layout.PROSE)


def _headers(lines: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for header in map(HEADER.fullmatch, lines):
        name = header["name"] if header else ""
        is_prose = (is_named(name, "prose") or is_named(name, "carriers")) and name.lower() not in TITLES
        if not header or name in found or is_prose:
            break
        found[name] = header["value"].strip()
    return found


def _as_json(text: str) -> Any:
    if len(text) > LONGEST_JSON or not text.lstrip().startswith(("{", "[")):
        return None
    for candidate in (text, f"[{','.join(text.strip().splitlines())}]"):  # the second is JSON Lines
        try:
            return json.loads(candidate, parse_float=str, parse_constant=str)
        except (ValueError, RecursionError):
            continue
    return None


def _as_table(lines: Sequence[str]) -> list[list[str]]:
    """The rows of CSV, or of a table drawn with bars, tabs or spaces. The first has the names of the columns."""
    lines = [line for line in lines if not RULER.fullmatch(line)]
    for delimiter in (",", "\t", "|", ";", "  ") if len(lines) > 1 else ():
        if delimiter not in lines[0] or (delimiter in ",;" and f"{delimiter} " in lines[0]):
            continue
        try:
            names, *rows = ([cell.strip() for cell in row] for row in _rows(lines, delimiter))
        except csv.Error:
            continue
        is_headed = len(names) > 1 and all(COLUMN_NAME.fullmatch(name) and name.count(" ") < 4 for name in names)
        whole = rows[:-1] or rows  # the last may have been cut off
        if is_headed and names[-1] and rows and all(len(row) == len(names) for row in whole):
            return [names, *rows]
    return []


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == "|":
        return (line.strip().strip("|").split("|") for line in lines)
    if delimiter == "  ":
        return (CELL_GAP.split(line.strip()) for line in lines)
    return csv.reader((f"{line}\n" for line in lines), delimiter=delimiter)


def _is_listed(line: str) -> bool:
    cells = CELL_GAP.split(line.strip())
    return bool(LISTED_FILE.fullmatch(line)) or all(" " not in cell and not is_sentence(cell) for cell in cells)
