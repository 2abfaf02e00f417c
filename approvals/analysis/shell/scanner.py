"""Reads words and redirects from the text of one simple command.

tree-sitter finds where commands begin and end, but it misplaces words without reporting an error: after a redirect,
around a backslash, inside a heredoc. So words are read here, by the shell's rules, and any disagreement is an error.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from approvals.analysis.shell.words import Draft, UnparsedError, Word
from approvals.analysis.tables import pattern

BLANKS = re.compile(r"(?:[ \t]|\\\n)*")
PLAIN_WORD = re.compile(r"""[^ \t\n;&|<>()'"\\$`*?\[{]++(?=[ \t\n;&|)]|\Z)""")
REDIRECT = re.compile(r"&>>?|\d*(?:<<<|<<-?|<>|[<>]&|>>|>\||[<>](?!\())")
EXPANSION = r"""
    (?P<arithmetic>\$\(\((?:[\d\s+*/%-]|\([\d\s+*/%-]*\))*+\)\)) | (?P<unsafe>\$\(\(|\$\[|\$\\\n)
    | (?P<substitution>\$\() | (?P<backticks>`(?:[^`\\]|\\.)*+`)
    | \$(?P<name>[A-Za-z_]\w*|[\d@*\#?$!-]) | \$\{(?P<braced>\#?\w+|[@*\#?])\}
    | \$\{(?P<edited>\w+) (?:\[[@*\d]\] | :\ ?-?\d+(?::-?\d+)? | (?::?[-+]|[%\#/^,])(?:[^}{$`'"\\()]|\$\w|\\[./\ ])*) \}
    | (?P<unsafe_braces>\$\{)
"""
UNQUOTED = re.compile(
    rf"""(?P<bare>[^\ \t\n;&|<>()'"\\$`]+) | '(?P<single>[^']*)' | \\\n | \\(?P<escaped>.) | (?P<quote>\$?")
    | \$'(?P<ansi>(?:[^'\\]|\\.)*+)' | (?P<process>[<>]\() | {EXPANSION} | (?P<text>\$)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
QUOTED = re.compile(
    rf"""(?P<quote>") | \\\n | \\(?P<escaped>["\\$`]) | {EXPANSION} | (?P<text>[^"\\$`]+|[\\$])""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
ANSI_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


@dataclass
class Scanner:
    source: str
    substitution: Callable[[int], int]  # reads the `$(…)` that starts at a place, and gives its end
    backticks: Callable[[str], None]

    def tokens(self, start: int, end: int, operators: re.Pattern[str] = REDIRECT) -> Iterator[tuple[str, Word | None]]:
        """Each word as written and as read. An operator has no reading."""
        while (start := skip(BLANKS, self.source, start, end)) < end:
            if self.source[start] == "#":
                raise UnparsedError
            if plain := PLAIN_WORD.match(self.source, start, end):
                stop, word = plain.end(), Word(plain[0])
            elif operator := operators.match(self.source, start, end):
                stop, word = operator.end(), None
            else:
                stop, word = self._word(start, end)
            yield self.source[start:stop], word
            start = stop

    def heredoc(self, start: int, end: int) -> Word:
        draft = Draft()
        while start < end:
            if self.source.startswith(('"', '\\"'), start):
                stop = self.source.index('"', start) + 1
                draft.add_text(self.source[start:stop])
                start = stop
            else:
                start = self._part(self._match(QUOTED, start, end), draft, quoted=True)
        return draft.word()

    def _word(self, start: int, end: int) -> tuple[int, Word]:
        draft, position = Draft(), start
        while part := UNQUOTED.match(self.source, position, end):
            if part.lastgroup == "quote":
                position = self._double_quoted(part.end(), end, draft)
            else:
                position = self._part(part, draft, quoted=False)
        if not start < position <= end:
            raise UnparsedError
        return position, draft.word()

    def _double_quoted(self, position: int, end: int, draft: Draft) -> int:
        while (part := self._match(QUOTED, position, end)).lastgroup != "quote":
            position = self._part(part, draft, quoted=True)
        return part.end()

    def _match(self, parts: re.Pattern[str], position: int, end: int) -> re.Match[str]:
        if part := parts.match(self.source, position, end):
            return part
        raise UnparsedError

    def _part(self, part: re.Match[str], draft: Draft, *, quoted: bool) -> int:
        match part.lastgroup:
            case "bare" | "single" | "escaped" | "text" as group:
                draft.add_text(part[group])
                draft.bare += part[0] if group == "bare" else ""
            case "ansi":
                _add_ansi(part["ansi"], draft)
            case "name" | "braced" | "edited" as group:
                name = part[group]
                wild = group == "edited" or bool(pattern("shell", "chosen_variables").fullmatch(name))
                draft.add_expansion(part[0], quoted=quoted, wild=wild, variable=name)
            case "arithmetic":
                draft.add_expansion(part[0], quoted=True, wild=False)
            case "substitution" | "process" | "backticks":
                return self._substitute(part, draft, quoted=quoted)
            case "unsafe" | "unsafe_braces":
                # Arithmetic on a variable, `${!x}` and `${x@P}` all run any command that the value holds.
                raise UnparsedError
        return part.end()

    def _substitute(self, part: re.Match[str], draft: Draft, *, quoted: bool) -> int:
        if part.lastgroup == "backticks":
            end, inner = part.end(), part[0][1:-1]
            self.backticks(re.sub(r'\\([\\`$"])' if quoted else r"\\([\\`$])", r"\1", inner))
        else:
            end = self.substitution(part.start())
            inner = self.source[part.end() : end - 1]
        is_file = part.lastgroup == "process"
        wild = not is_file and not pattern("shell", "plain_output").fullmatch(inner)
        draft.add_expansion(self.source[part.start() : end], quoted=quoted or is_file, wild=wild)
        return end


def skip(skipped: re.Pattern[str], source: str, start: int, end: int) -> int:
    found = skipped.match(source, start, end)
    return found.end() if found else start


def _add_ansi(text: str, draft: Draft) -> None:
    if set(re.findall(r"\\(.)", text, re.DOTALL)) <= ANSI_ESCAPES.keys():
        draft.add_text(re.sub(r"\\(.)", lambda escape: ANSI_ESCAPES[escape[1]], text))
    else:
        draft.add_expansion(f"$'{text}'", quoted=True, wild=True)
