"""Fills a Word template. Liquid sees only its text, with a marker for the XML in between, so no value can add XML."""

import html
import re
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any

from docx import Document
from docx.image import exceptions
from docx.opc.oxml import serialize_part_xml
from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement, parse_xml
from docx.parts.story import StoryPart
from docx.shared import Cm

from taskagent.spreadsheets.limits import MAX_UNPACKED_BYTES, SpreadsheetError, office_parts
from taskagent.tools.builtin.reports.language import render
from taskagent.tools.builtin.reports.word_tags import LIFTED, PARAGRAPH, ROW, arrange
from taskagent.tools.errors import ToolError

MAX_WIDTH_CM = 15
TEXTS = re.compile(rf"(<w:t(?: [^<>]*)?(?<!/)>|<{LIFTED}>)([^<]*)(?:</{LIFTED}>)?")
MARKER = re.compile(r"\x01(\d+)\x02")
NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
REOPEN = '<w:t xml:space="preserve">'
BAD_PICTURE = (
    exceptions.UnrecognizedImageError,
    exceptions.InvalidImageStreamError,
    exceptions.UnexpectedEndOfFileError,
)


def fill(template: bytes, values: Mapping[str, Any], read_picture: Callable[[str], bytes]) -> bytes:
    document, content = _open(template), BytesIO()
    for part in list(document.part.package.iter_parts()):
        if isinstance(part, StoryPart):  # the body, headers and footers
            Story(part, read_picture).fill(_cleaned(values))
    document.save(content)
    return content.getvalue()


def _open(template: bytes) -> Any:
    try:
        office_parts(template, ".docx")
        return Document(BytesIO(template))
    except SpreadsheetError as error:
        raise ToolError(f"The template cannot be read. {error}") from None
    except (KeyError, ValueError, SyntaxError):
        raise ToolError("The template is damaged, or not a Word document.") from None


class Story:
    def __init__(self, part: StoryPart, read_picture: Callable[[str], bytes]) -> None:
        self.part, self.read_picture = part, read_picture
        self.markup: list[str] = []
        self.pictures: dict[tuple[str, float], str] = {}

    def fill(self, values: Mapping[str, Any]) -> None:
        root = self.part.element
        arrange(root)
        filled = render(self._source(serialize_part_xml(root).decode()), values, picture=self._picture)
        try:
            root[:] = list(parse_xml(self._xml(filled).encode()))
        except SyntaxError:
            raise ToolError(
                "A loop or condition starts and ends at different levels of the template. "
                "Put both of its tags in paragraphs, or table rows, of their own."
            ) from None
        _mend(root)

    def _source(self, xml: str) -> str:
        pieces = TEXTS.split(xml)
        texts = zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False)
        return "".join(
            self._marker(between + tag.removeprefix(f"<{LIFTED}>")) + html.unescape(text)
            for between, tag, text in texts
        ) + self._marker(pieces[-1])

    def _xml(self, filled: str) -> str:
        pieces = MARKER.split(filled)
        pieces[::2] = map(_escaped, pieces[::2])
        pieces[1::2] = (self.markup[int(number)] for number in pieces[1::2])
        if sum(map(len, pieces)) > MAX_UNPACKED_BYTES // 2:
            raise ToolError("The filled document is too large. Export long tables with export_table.")
        return "".join(pieces)

    def _marker(self, xml: str) -> str:
        self.markup.append(xml)
        return f"\x01{len(self.markup) - 1}\x02"

    def _picture(self, name: Any, width: float = 0) -> str:
        if (key := (str(name), min(max(width, 0), 50))) not in self.pictures:
            drawing = serialize_part_xml(self._inline(*key)).decode().partition("?>")[2]
            self.pictures[key] = self._marker(f"</w:t><w:drawing>{drawing}</w:drawing>{REOPEN}")
        return self.pictures[key]

    def _inline(self, name: str, width: float) -> Any:
        content = self.read_picture(name)
        try:
            natural = self.part.get_or_add_image(BytesIO(content))[1].width
            return self.part.new_pic_inline(BytesIO(content), Cm(width) or min(natural, Cm(MAX_WIDTH_CM)), None)
        except BAD_PICTURE:
            raise ToolError(f"{name} is not a PNG, JPEG or GIF picture.") from None


def _escaped(text: str) -> str:
    text = html.escape(NOT_XML.sub("", text), quote=False)
    return text.replace("\n", f"</w:t><w:br/>{REOPEN}").replace("\t", f"</w:t><w:tab/>{REOPEN}")


def _cleaned(value: Any) -> Any:
    """Without the characters that markers are made of."""
    match value:
        case str():
            return NOT_XML.sub("", value)
        case list():
            return [_cleaned(item) for item in value]
        case dict():
            return {_cleaned(key): _cleaned(item) for key, item in value.items()}
    return value


def _mend(root: Any) -> None:
    """Word calls a file corrupt for a table with no row, a cell with no last paragraph, or pictures with one id."""
    for table in list(root.iter(qn("w:tbl"))):
        if next(table.iter(ROW), None) is None:
            table.getparent().remove(table)
    for holder in list(root.iter(qn("w:tc"), qn("w:hdr"), qn("w:ftr"))):
        if not len(holder) or holder[-1].tag != PARAGRAPH:
            holder.append(OxmlElement("w:p"))
    for number, picture in enumerate(root.iter(qn("wp:docPr")), 1):
        picture.set("id", str(number))
