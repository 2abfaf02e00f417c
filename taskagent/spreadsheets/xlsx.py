"""Finds how the sheets of an XLSX workbook look. It streams their XML, which may come to 100 MB."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import lru_cache
from io import BytesIO
from typing import IO, NoReturn
from xml.etree.ElementTree import Element
from xml.parsers import expat
from zipfile import ZipFile

from defusedxml.ElementTree import fromstring, iterparse  # type: ignore[import-untyped]

from taskagent.spreadsheets.formats import PLAIN, Appearance, Style, style_of
from taskagent.spreadsheets.limits import MAX_COLUMNS, SpreadsheetError, check_area, check_cells, check_characters

# Those that mean something here. The currency formats show the currency of whoever opens the file.
BUILT_IN = {"9": "0%", "10": "0%"} | dict.fromkeys(["5", "6", "7", "8", "42", "44"], '"¤"#,##0')
TRUE = ("1", "true")
SHEET_COLUMNS = 16_384


def xlsx_appearances(content: bytes) -> dict[str, Appearance]:
    archive = ZipFile(BytesIO(content))
    names = {name.lower(): name for name in archive.namelist()}

    def read(name: str) -> Element:
        return fromstring(archive.read(names[name])) if name in names else Element("missing")

    book = next(name for name in names if name.startswith("xl/workbook") and name.endswith(".xml"))
    targets = {
        link.get("Id"): posixpath.normpath(posixpath.join("/xl", link.get("Target", ""))).lstrip("/").lower()
        for link in read(f"xl/_rels/{posixpath.basename(book)}.rels")
    }
    shared = names.get("xl/sharedstrings.xml")
    scan, appearances = Scan(_styles(read("xl/styles.xml")), list(_lengths(archive, shared)) if shared else []), {}
    for sheet in read(book).iterfind("{*}sheets/{*}sheet"):
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        with archive.open(names[targets[link]]) as part:
            appearances[sheet.get("name", "")] = scan.read(part)
    return appearances


def _lengths(archive: ZipFile, name: str) -> Iterator[int]:
    """Of the texts that cells share."""
    with archive.open(name) as part:
        for _, element in iterparse(part):
            if element.tag.rpartition("}")[2] == "si":
                yield sum(map(len, element.itertext()))
                element.clear()


def _styles(root: Element) -> list[Style]:
    codes = BUILT_IN | {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/*")}
    struck = {
        str(number)
        for number, font in enumerate(root.iterfind("{*}fonts/*"))
        if any(strike.get("val", "1") in TRUE for strike in font.iterfind("{*}strike"))
    }
    return [
        style_of(codes.get(each.get("numFmtId", ""), ""), each.get("fontId") in struck)
        for each in root.iterfind("{*}cellXfs/*")
    ]


class Scan:
    """Passes once over each sheet. `_start` runs for each of millions of elements, so it does little."""

    def __init__(self, styles: Sequence[Style], lengths: Sequence[int]) -> None:
        self.styles = {str(number): style for number, style in enumerate(styles) if style != PLAIN}
        self.lengths = lengths
        self.cells = self.characters = 0  # in all the sheets so far

    def read(self, part: IO[bytes]) -> Appearance:
        self.found = Appearance()
        self.parser = expat.ParserCreate()
        self.line = self.last_line = self.last_place = 0
        self.row: list[dict[str, str]] = []  # the attributes of its cells
        self.parser.StartElementHandler = self._start
        self.parser.StartDoctypeDeclHandler = _refuse
        self.parser.ParseFile(part)
        self._end_row()
        return self.found

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if name == "c":
            self.row.append(attributes)
            if len(self.row) > SHEET_COLUMNS:
                check_cells(0, len(self.row))
        elif name == "v" or name == "is":
            cell = self.row[-1]
            cell["value"] = ""
            if "t" in cell and cell["t"] in ("s", "e"):
                self.parser.CharacterDataHandler = self._read_value
        elif name == "row":
            self._end_row()
            self.line = int(attributes.get("r", self.line + 1))
            self.found.has_hidden_rows |= attributes.get("hidden") in TRUE
        elif name == "f" and self.row:
            self.row[-1]["formula"] = ""
        elif name == "col" and attributes.get("hidden") in TRUE:
            places = range(max(int(attributes["min"]) - 1, 0), min(int(attributes["max"]), MAX_COLUMNS))
            self.found.hidden_columns.update(places)
        elif name == "mergeCell" and ":" in attributes["ref"]:
            first, last = attributes["ref"].split(":")
            self.found.merges.append((*_position(first), *_position(last)))
        elif ":" in name:
            self._start(name.rpartition(":")[2], attributes)

    def _read_value(self, text: str) -> None:
        """The number of a shared text, or an error."""
        self.parser.CharacterDataHandler = None
        cell = self.row[-1] if self.row else {}
        if cell.get("t") == "s" and text.strip():
            self.characters += self.lengths[int(text)]
        elif cell.get("t") == "e":
            cell["value"] = text.strip()

    def _end_row(self) -> None:
        styles, line, place = {}, self.line, -1
        for cell in self.row:
            if reference := cell.get("r"):
                letters = reference.rstrip("0123456789")
                line, place = int(reference[len(letters) :]), _place(letters)
            else:
                place += 1
            if "formula" in cell and cell.get("t") != "str":
                self.found.formulas.setdefault(line, []).append(place)
            if (value := cell.get("value")) is None:
                continue
            self.cells += 1
            if line > self.last_line:
                self.last_line = line
            if place > self.last_place:
                self.last_place = place
            if value:
                self.found.errors.setdefault(line, {})[place] = value
            elif "s" in cell and (style := self.styles.get(cell["s"])):
                styles[place] = style
        self.found.add_row(line, styles)
        self.row = []
        check_cells(self.cells, 0)
        check_characters(self.characters)
        check_area(self.last_line, self.last_place + 1)


def _position(reference: str) -> tuple[int, int]:
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]), _place(letters)


@lru_cache(maxsize=SHEET_COLUMNS)
def _place(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()[:8]))) - 1


def _refuse(*_: object) -> NoReturn:
    raise SpreadsheetError("The workbook is damaged: a sheet declares a document type.")
