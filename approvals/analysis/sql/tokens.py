"""Splits a query as each database does. They disagree on quotes and comments, where a statement could hide."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, islice

from approvals.analysis.limits import MAX_TOKENS, TooLargeError

DIALECTS = ("postgres", "mysql", "sqlite")
LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f])"
STANDARD_QUOTES = r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+\""""
BACKTICKS = r"`(?:[^`]|``)*+`"
COMMENTS = {
    "postgres": r"--[^\n\r]*",
    # MySQL runs what stands in /*! … */, and MariaDB also /*M! … */, so those are not comments.
    "mysql": r"(?:\#|--(?![^\x00-\x20\x7f]))[^\n]*|/\*(?!M?!).*?(?:\*/|\Z)",
    "sqlite": r"--[^\n]*|/\*.*?(?:\*/|\Z)",
    "tsql": r"--[^\n\r]*",
}
QUOTED = {
    "postgres": (
        # An atomic group, since before Python 3.11.5 `*+` can keep part of a repetition that failed.
        r"[eE]'(?>(?:[^'\\]|\\.|''|'(?:[ \t\f]|--[^\n\r]*+)*+[\n\r](?:\s|--[^\n\r]*+)*+')*)'"
        rf"|(?P<tag>\$(?:{LETTER}(?:{LETTER}|\d)*+)?\$).*?(?:(?P=tag)|\Z)|{STANDARD_QUOTES}"
    ),
    "mysql": rf"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+"|{BACKTICKS}|/\*M?!\d*""",
    "sqlite": rf"{STANDARD_QUOTES}|{BACKTICKS}|\[[^\]]*+\]?|[$@:\#](?:{LETTER}|[\d$]|::){{1,200}}+\([^\s)]*+\)?",
    "tsql": rf"{STANDARD_QUOTES}|\[(?:[^\]]|\]\])*+\]?",
}
# The further ways in which a server that is not ours may be set to read quotes: MySQL's NO_BACKSLASH_ESCAPES and
# ANSI_QUOTES, and PostgreSQL's standard_conforming_strings.
ESCAPING = r"""'(?:[^'\\]|\\.|'')*+'"""
QUOTING_MODES: dict[str, dict[str, str]] = {
    "postgres": {"postgres with escapes": f"{ESCAPING}|{QUOTED['postgres']}"},
    "mysql": {
        "mysql without escapes": f"{STANDARD_QUOTES}|{QUOTED['mysql']}",
        "mysql with quoted names": f"{ESCAPING}|{STANDARD_QUOTES}|{QUOTED['mysql']}",
    },
    "sqlite": {},
}
for family, modes in QUOTING_MODES.items():
    QUOTED |= modes
    COMMENTS |= dict.fromkeys(modes, COMMENTS[family])
TOKEN = {
    dialect: re.compile(
        rf"(?P<gap>\s+|{COMMENTS[dialect]})|{QUOTED[dialect]}|(?P<word>{LETTER}(?:{LETTER}|[\d$])*+)"
        r"""|\d+\.?\d*(?:[eE][+-]?\d+)?|(?P<nested>/\*)|:=|['"].*|.""",
        re.DOTALL | re.ASCII,
    )
    for dialect in QUOTED
}
DISPUTED = re.compile(r"[\\`#$@\[]|--|/\*|:[^\s(]{1,400}+\(")  # without these, all the dialects split a query alike
COMMENT_MARK = re.compile(r"/\*|\*/")


@dataclass(frozen=True)
class Statement:
    pieces: tuple[str, ...]  # the tokens as written, each after a space if a space or a comment preceded it

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """In lower case. Quoted ones keep their quotes, so that they never equal a keyword."""
        return tuple(piece.lstrip(" ").lower() for piece in self.pieces)

    @property
    def text(self) -> str:
        return "".join(self.pieces).lstrip(" ")

    @property
    def depth(self) -> int:
        return max(accumulate((token in "([") - (token in ")]") for token in self.tokens))

    def after(self, count: int) -> "Statement":
        return Statement(self.pieces[count:])


def split_statements(query: str, dialect: str) -> list[Statement]:
    found = list(islice(_pieces(query.removeprefix("\ufeff"), dialect), MAX_TOKENS + 1))
    if len(found) > MAX_TOKENS:
        raise TooLargeError
    runs = groupby(found, key=lambda piece: piece in (";", " ;"))
    return [Statement(tuple(pieces)) for separator, pieces in runs if not separator]


def unquoted(token: str) -> str:
    return token.strip('"`[]')


def _pieces(query: str, dialect: str) -> Iterator[str]:
    position, gap = 0, ""
    while match := TOKEN[dialect].match(query, position):
        position = _comment_end(query, match.start()) if match.lastgroup == "nested" else match.end()
        if match.lastgroup in ("gap", "nested"):
            gap = " "
        else:
            yield gap + match[0]
            gap = ""


def _comment_end(query: str, start: int) -> int:
    """Only PostgreSQL and SQL Server nest their comments."""
    depth = 0
    for mark in COMMENT_MARK.finditer(query, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(query)
