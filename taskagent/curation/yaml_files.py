"""Reads the YAML files of an import, each of which may hold several documents."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from django.core.exceptions import ValidationError
from django.utils.functional import Promise
from django.utils.translation import gettext as _

from taskagent.plain_text import decode

SEPARATOR = re.compile(r"^---[ \t]*(?:#.*)?$\n?", re.MULTILINE)
CONTENT = re.compile(r"^(?!%|\.\.\.\s*$)[^\S\n]*[^\s#]", re.MULTILINE)
LINE_NUMBER = re.compile(r"(?<=^Line )[0-9]+|(?<=again on line )[0-9]+")

File = tuple[str, bytes]  # its name and its content


@dataclass(frozen=True)
class Reader:
    """Its refusals are whole sentences, so that they can be translated."""

    checked: Callable[[str], str]  # gives a document's text to store, or raises ValidationError
    name_of: Callable[[str], str]
    max_bytes: int
    max_documents: int
    too_many: Promise
    has_none: Promise
    named_twice: Promise

    def read(self, files: Sequence[File]) -> dict[str, str]:
        """The text of each document, by name. Two files may hold the very same one."""
        if sum(len(content) for _name, content in files) > self.max_bytes:
            raise ValidationError(_("Import at most %d MB at a time.") % (self.max_bytes // 2**20))
        found = ((file, *placed) for file, content in files for placed in self._documents(file, content))
        documents = list(islice(found, self.max_documents + 1))
        if len(documents) > self.max_documents:
            raise ValidationError(str(self.too_many) % self.max_documents)
        sources: dict[str, str] = {}
        for file, line, document in documents:
            source = self._checked(file, line, document)
            if sources.setdefault(name := self.name_of(source), source) != source:
                raise ValidationError(str(self.named_twice) % {"file": file, "line": line, "name": name})
        return sources

    def _documents(self, file: str, content: bytes) -> Iterator[tuple[int, str]]:
        """Each with its first line. Splitting the text, and not its values, keeps people's comments."""
        decoded = decode(content)
        if decoded is None or "\0" in decoded[0]:
            raise ValidationError(_("%s is not text. Save it as YAML.") % file)
        text, line = re.sub(r"\r*\n|\r", "\n", decoded[0]), 1
        if not CONTENT.search(SEPARATOR.sub("", text)):
            raise ValidationError(str(self.has_none) % file)
        for document in SEPARATOR.split(text):
            if CONTENT.search(document):
                yield line, document
            line += document.count("\n") + 1

    def _checked(self, file: str, first_line: int, document: str) -> str:
        try:
            return self.checked(document)
        except ValidationError as error:
            cause = LINE_NUMBER.sub(lambda named: str(int(named[0]) + first_line - 1), error.messages[0])
            raise ValidationError(f"{file}: {cause}") from None
