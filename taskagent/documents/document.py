"""What a document is, which files are documents, and how large one may be."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import PurePosixPath

MAX_PAGES = 2_000
MAX_CHARACTERS = 10_000_000
SUFFIXES = {".pdf": "pdf", ".eml": "eml"} | dict.fromkeys((".docx", ".docm", ".dotx", ".doc"), "docx")
PDF = re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-")
OFFICE = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # the second holds both old and encrypted files
MAIL_HEADER = re.compile(rb"(\xef\xbb\xbf)?\s*(From |[!-9;-~]+:)")


class DocumentError(ValueError):
    """Its message names the cause, for whoever gave the file."""


@dataclass
class Document:
    pages: list[str]
    notes: list[str] = field(default_factory=list)  # what the text leaves out, or may have wrong

    @property
    def text(self) -> str:
        return "\n\n".join(map(self.page, range(1, len(self.pages) + 1)))

    def page(self, number: int) -> str:
        return f"[Page {number} of {len(self.pages)}]\n{self.pages[number - 1]}"


def named_format(name: str) -> str | None:
    return SUFFIXES.get(PurePosixPath(name).suffix.lower())


def format_of(name: str, content: bytes) -> str | None:
    """None for a file that is no document. Its name counts only where its content leaves doubt."""
    named = named_format(name)
    if PDF.match(content) or (named == "pdf" and b"%PDF-" in content[:1024]):
        return "pdf"
    if content.startswith(OFFICE) and (named == "docx" or b"word/document.xml" in content):
        return "docx"
    return "eml" if named == "eml" and MAIL_HEADER.match(content) else None


def parse(content: bytes, format: str, encoding: str | None) -> Document:
    """With no bound on time or memory: `read_document` sets those. Only the one parser is imported."""
    reader = import_module(f"{__package__}.{format}")
    document: Document = reader.read(content, encoding) if format == "eml" else reader.read(content)
    check_pages(len(document.pages))
    if sum(map(len, document.pages)) > MAX_CHARACTERS:
        raise DocumentError(f"It has more than {MAX_CHARACTERS:,} characters. Split it into parts.")
    return document


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise DocumentError(f"It has more than {MAX_PAGES:,} pages. Split it into parts.")


def page_notes(what: str, numbers: Iterable[int]) -> list[str]:
    listed = list(map(str, numbers))
    more = f" and {len(listed) - 20} more" if len(listed) > 20 else ""
    return [f"{what}: page {', '.join(listed[:20])}{more}."] if listed else []
