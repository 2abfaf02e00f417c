"""Reads a heredoc, and checks that it ends where the shell would end it."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from approvals.analysis.shell.scanner import Scanner
from approvals.analysis.shell.words import UnparsedError, Word

DELIMITER = re.compile(r"""(?P<bare>[\w.-]+)|'[\w. -]+'|"[\w. -]+"|\\[\w.-]+""")
QUOTES = "'\"\\"
CONTINUATIONS = ("pipeline", "&&", "||", "comment")


@dataclass(frozen=True)
class Heredoc:
    body: Word
    command_end: int
    rest_of_line: list[Node]  # the tree puts `| sort` of `cat <<END | sort` inside the heredoc
    line_end: int


def read_heredoc(node: Node, scanner: Scanner) -> Heredoc:
    source = scanner.source
    line = [child for child in node.children if child.type not in ("heredoc_body", "heredoc_end")]
    own = next((index for index, child in enumerate(line) if child.type in CONTINUATIONS), len(line))
    opening = next((source[c.start_byte : c.end_byte] for c in line if c.type == "heredoc_start"), "")
    delimiter = DELIMITER.fullmatch(opening)
    line_end = source.find("\n", line[0].end_byte)
    if not delimiter or line_end < line[-1].end_byte:
        raise UnparsedError
    indent = r"\t*" if any(child.type == "<<-" for child in line) else ""
    closing = re.compile(f"^{indent}{re.escape(opening.strip(QUOTES))}$", re.MULTILINE).search(source, line_end)
    if not closing or closing.end() != node.end_byte:
        raise UnparsedError
    body = _body(scanner, line_end + 1, closing.start(), expands=bool(delimiter["bare"]))
    return Heredoc(body, line[own - 1].end_byte, line[own:], line_end)


def _body(scanner: Scanner, start: int, end: int, *, expands: bool) -> Word:
    text = scanner.source[start:end]
    if not expands:
        return Word(text)
    if "\\\n" in text:  # joined lines could spell the delimiter, or swallow it
        raise UnparsedError
    return scanner.heredoc(start, end)
