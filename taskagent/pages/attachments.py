"""What is inside a file that a call would send. Each is fetched after its page, and read in another process."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from threading import BoundedSemaphore
from typing import TYPE_CHECKING

from django.db.models.functions import Length
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from approvals.masking import MASK, SECRET_NAME, masked
from approvals.models import Revision
from bounded import process
from taskagent.lanes import waiting
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.files import picture_type
from taskagent.pages.markdown import render_markdown
from taskagent.plain_text import decode
from taskagent.tools.documents.reading import DocumentError, format_of, named_format, read_document
from taskagent.tools.folder import read_blob
from taskagent.tools.models import Blob
from taskagent.tools.spreadsheets.limits import ZIP, SpreadsheetError

if TYPE_CHECKING:
    from taskagent.tools.spreadsheets.excerpt import Line, SheetExcerpt

MAX_SHOWN = 50_000  # characters
LONGEST_CELL = 1000
MAX_PAGES = 20
OVERLAP = 10_000  # characters that are masked beyond those shown, so that no credential is cut in half first
TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
PATIENCE = 20  # seconds for which a file waits for its turn

_readers = BoundedSemaphore(2)  # fewer than `process.MAX_CHILDREN`, so that rules always find one free


@dataclass(frozen=True)
class Attachment:
    key: str  # tells it from the others on a page
    name: str
    size: int
    url: str
    contents_url: str


@dataclass
class Contents:
    """As much of a file as a page shows, with its credentials masked."""

    kind: str = ""  # picture, sheets, pdf, document or text. Blank if nothing can be shown
    sheets: list["SheetExcerpt"] = field(default_factory=list)
    pages: list[str] = field(default_factory=list)  # a plain text is one page
    page_count: int = 0
    html: str = ""  # of Markdown
    notes: list[str] = field(default_factory=list)
    problem: str = ""
    is_cut: bool = False
    has_secrets: bool = False
    is_postponed: bool = False

    @property
    def rows(self) -> int:
        return sum(sheet.rows for sheet in self.sheets)

    @property
    def hidden_sheets(self) -> int:
        return sum(sheet.is_hidden for sheet in self.sheets)


def pinned_to(revision: Revision) -> list[Attachment]:
    """The files of a call, as they were when the revision was made. None of them is read."""
    sizes = dict(Blob.objects.filter(pk__in=revision.files.values()).values_list("pk", Length("content")))
    return [
        Attachment(
            f"{revision.pk}-{index}",
            name,
            sizes[sha256],
            reverse("pinned-file", args=[revision.pk, name]),
            reverse("pinned-contents", args=[revision.pk, index]),
        )
        for index, (name, sha256) in enumerate(revision.files.items())
    ]


@for_operators
def pinned_contents(request: SignedIn, pk: int, index: int) -> HttpResponse:
    revision = get_object_or_404(Revision, pk=pk)
    if index >= len(files := pinned_to(revision)):
        raise Http404
    return show_contents(request, files, index, read_blob(revision.files[files[index].name]))


def show_contents(request: SignedIn, files: Sequence[Attachment], index: int, content: bytes) -> HttpResponse:
    """One of the files. If it is Markdown, it may show the others as pictures."""
    file = files[index]
    contents = contents_of(file.name, content, {one.name: one.url for one in files})
    return render(request, "components/attached_file.html", {"file": file, "contents": contents})


def contents_of(name: str, content: bytes, urls: Mapping[str, str]) -> Contents:
    if picture_type(content):
        return Contents("picture")
    if not content:
        return Contents(problem=_("It is empty."))
    with waiting():
        if not _readers.acquire(timeout=PATIENCE):
            return Contents(problem=_("Other files are being read."), is_postponed=True)
        try:
            return _read(name, content, urls)
        except (DocumentError, SpreadsheetError, ChildProcessError) as error:
            return Contents(problem=str(error))
        except process.Overrun:
            return Contents(problem=_("Reading it takes too much time or memory."))
        finally:
            _readers.release()


def _read(name: str, content: bytes, urls: Mapping[str, str]) -> Contents:
    """The content says what a file is. Its name counts only where that leaves doubt."""
    if format := format_of(name, content):
        document = read_document(content, format)
        return replace(_pages("pdf" if format == "pdf" else "document", document.pages), notes=masked(document.notes))
    notes = []
    if name.lower().endswith(TABLES) or (content.startswith(ZIP) and b"xl/workbook" in content):
        try:
            return _sheets(content)
        except SpreadsheetError as error:
            notes = [str(error)]
    if not (decoded := process.run(decode, content, slack=process.MAX_SLACK)):
        damaged = _("It is damaged, or of another format than its name says.")
        unknown = _("Only pictures, text, spreadsheets, Word files and PDFs are shown.")
        return Contents(problem=notes[0] if notes else damaged if named_format(name) else unknown)
    text = replace(_pages("text", [decoded[0]]), notes=notes)
    if name.lower().endswith((".md", ".markdown")):
        text.html = render_markdown(text.pages[0], urls, posixpath.dirname(name))
    return text


def _pages(kind: str, pages: list[str]) -> Contents:
    contents, room = Contents(kind, page_count=len(pages)), MAX_SHOWN
    for page in pages[:MAX_PAGES]:
        text = masked(start := page[: room + OVERLAP])
        contents.pages.append(text[:room])
        contents.has_secrets |= text != start
        contents.is_cut = len(text) > room or len(page) > len(start)
        if (room := room - len(text)) <= 0 or contents.is_cut:
            break
    contents.is_cut |= len(contents.pages) < len(pages)
    return contents


def _sheets(content: bytes) -> Contents:
    from taskagent.tools.spreadsheets.excerpt import excerpt_of  # most web processes never need its libraries

    excerpt = process.run(excerpt_of, content, slack=process.MAX_SLACK)
    contents = Contents("sheets", excerpt.sheets)
    if excerpt.encoding:
        contents.notes.append(_("Its encoding was guessed to be %(encoding)s.") % {"encoding": excerpt.encoding})
    for sheet in excerpt.sheets:
        for line, cells in zip(sheet.lines, masked(_without_named_secrets(sheet.lines)), strict=True):
            contents.has_secrets |= cells != line.cells
            line.cells = [cell if len(cell) <= LONGEST_CELL else f"{cell[:LONGEST_CELL]}…" for cell in cells]
    return contents


def _without_named_secrets(lines: list["Line"]) -> list[list[str]]:
    """Masks what stands under a heading such as "Password", or alone beside such a label."""
    columns, rows = set[int](), []
    for line in lines:
        filled = [place for place, cell in enumerate(line.cells) if cell]
        named = {place for place in filled if _names_a_secret(line.cells[place])}
        columns = named if line.is_header else columns
        beside = filled[1:] if len(filled) == 2 and filled[0] in named else []
        hidden = {*beside, *columns.intersection(filled)} - (named if line.is_header else set())
        rows.append([MASK if place in hidden else cell for place, cell in enumerate(line.cells)])
    return rows


def _names_a_secret(text: str) -> bool:
    return len(text) < 40 and SECRET_NAME.search(re.sub(r"\W+", "_", text).strip("_")) is not None
