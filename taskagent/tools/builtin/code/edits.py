"""An edit replaces whole lines of a file, and quotes them so that it cannot land on others."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

from taskagent.tools.errors import ToolError

BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True, order=True)
class Edit:
    path: str
    line: int
    old: str
    new: str

    @property
    def span(self) -> range:
        """The indexes of the lines that it replaces."""
        return range(self.line - 1, self.line - 1 + len(lines_of(self.old)))

    def clashes_with(self, other: "Edit") -> bool:
        return self != other and self.span.start < other.span.stop and other.span.start < self.span.stop


def lines_of(text: str) -> list[str]:
    """With their ends. `splitlines` would also break at form feeds, which editors and linters do not."""
    return io.StringIO(text, newline="").readlines()


def plain(text: str) -> str:
    return text.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n").replace("\r", "\n")


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Line numbers are those before any edit. The file keeps its line ends and its byte order mark."""
    lines = lines_of(text.removeprefix(BYTE_ORDER_MARK))
    ending = "\r\n" if "\r\n" in text else "\n"
    later = None
    for edit in sorted(set(edits), reverse=True):
        if later and edit.clashes_with(later):
            raise ToolError(f"The edits at lines {edit.line} and {later.line} of {edit.path} overlap.")
        place = slice(edit.span.start, edit.span.stop)
        lines[place], later = [_replacement(edit, lines[place]).replace("\n", ending)], edit
    return BYTE_ORDER_MARK * text.startswith(BYTE_ORDER_MARK) + "".join(lines)


def _replacement(edit: Edit, lines: list[str]) -> str:
    present, new = plain("".join(lines)), plain(edit.new)
    if not lines or present.removesuffix("\n") != plain(edit.old).removesuffix("\n"):
        raise ToolError(f"{edit.path} does not have the quoted lines at line {edit.line}. Look at it again.")
    return f"{new}\n" if new and present.endswith("\n") and not new.endswith("\n") else new
