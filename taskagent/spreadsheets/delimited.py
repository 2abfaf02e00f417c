"""Reads CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice

from taskagent.plain_text import decode
from taskagent.spreadsheets.limits import SpreadsheetError, check_cells
from taskagent.spreadsheets.sheet import Row, Sheet

SAMPLE = 100_000
DELIMITERS = "\t;|,"  # In a tie the comma loses, as it is also a decimal mark.
DECLARED = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
NOT_TEXT = (
    "The file is not CSV, TSV or a workbook: it has NUL bytes or an unknown encoding. If it is text, set encoding."
)
AS_TEXT = re.compile(r'="([^"]*)"')  # how exports keep leading zeros from Excel


def read_delimited(content: bytes, encoding: str | None) -> Sheet:
    if (decoded := decode(content, encoding)) is None or "\0" in decoded[0]:
        raise SpreadsheetError(f"The file is not {encoding} text." if encoding else NOT_TEXT)
    text, found = decoded[0].rstrip("\x1a"), decoded[1]
    if re.match(r"\s*(<(\?xml|!doctype|html|table)|%PDF)", text, re.IGNORECASE):
        raise SpreadsheetError("The file is a web page, XML or a PDF. Save its table as CSV or XLSX.")
    declared = DECLARED.match(text)
    rows = _rows(text[declared.end() :], declared[1]) if declared else _rows(text, _delimiter(text[:SAMPLE]))
    guessed = not encoding and not found.startswith("utf") and not text.isascii()
    return Sheet("", list(rows), [f"The text was read as {found}. If it looks wrong, set encoding."] if guessed else [])


def _delimiter(sample: str) -> str:
    return max(DELIMITERS, key=lambda delimiter: _regularity(sample, delimiter))


def _regularity(sample: str, delimiter: str) -> int:
    """How many rows it splits into the same number of cells."""
    widths: list[int] = []
    with suppress(csv.Error):
        records = csv.reader(StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
        widths.extend(len(cells) for cells in islice(filter(None, records), 200))
    split = Counter(width for width in widths if width > 1)
    if split.total() * 2 < len(widths) and widths[0] == 1 and widths[-1] == 1:
        return delimiter == ","  # One column, with a stray mark in it.
    return 2 * max(split.values(), default=0)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    # An unclosed quote would swallow the rest of the file, and the empty line added here with it.
    lines = StringIO(f"{text}\n\n", newline="")
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line, count, last = 1, 0, Row(0, [])
    try:
        for cells in records:
            last, line = Row(line, [*cells]), records.line_num + 1
            if "".join(cells).strip():
                check_cells(count := count + len(cells), len(cells))
                yield Row(last.line, [_unwrapped(cell) if cell.startswith('="') else cell for cell in cells])
    except csv.Error:
        limit = csv.field_size_limit()
        raise SpreadsheetError(f"Line {line} has an unclosed quote, or a cell of over {limit:,} characters.") from None
    if last.cells:
        raise SpreadsheetError(f"Line {last.line} opens a quote that is never closed.")


def _unwrapped(cell: str) -> str:
    return match[1] if (match := AS_TEXT.fullmatch(cell)) else cell
