"""Reads the words, assignments and redirects of one simple command.

tree-sitter finds where commands begin and end, but it misplaces words without reporting an error: after a redirect,
around a backslash, inside a heredoc. So words are read here, by the shell's rules, and any disagreement is an error.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from approvals.analysis.facts import MAX_WORDS, TooLargeError
from approvals.analysis.tables import pattern

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL | re.ASCII)
EXPANDED_NAME = re.compile(r"\$(?:\{(?!\w+:?\+))?(\w+)")
BLANKS = re.compile(r"(?:[ \t]|\\\n)*")
PLAIN_WORD = re.compile(r"""[^ \t\n;&|<>()'"\\$`*?\[{]++(?=[ \t\n;&|)]|\Z)""")
REDIRECT = re.compile(r"&>>?|\d*(?:<<<|<<-?|<>|[<>]&|>>|>\||[<>](?!\())")
EXPANSION = r"""
    (?P<arithmetic>\$\(\((?>(?:[\d\s+*/%-]|\([\d\s+*/%-]*\))*)\)\)) | (?P<unsafe>\$\(\(|\$\[|\$\\\n)
    | (?P<substitution>\$\() | (?P<backticks>`(?>(?:[^`\\]|\\.)*)`)
    | \$(?P<name>[A-Za-z_]\w*|[\d@*\#?$!-]) | \$\{(?P<braced>\#?\w+|[@*\#?])\}
    | \$\{(?P<edited>\w+) (?:\[[@*\d]\] | :\ ?-?\d+(?::-?\d+)? | (?::?[-+]|[%\#/^,])(?:[^}{$`'"\\()]|\$\w|\\[./\ ])*) \}
    | (?P<unsafe_braces>\$\{)
"""
UNQUOTED = re.compile(
    rf"""(?P<bare>[^\ \t\n;&|<>()'"\\$`]+) | '(?P<single>[^']*)' | \\\n | \\(?P<escaped>.) | (?P<quote>\$?")
    | \$'(?P<ansi>(?>(?:[^'\\]|\\.)*))' | (?P<process>[<>]\() | {EXPANSION} | (?P<text>\$)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
QUOTED = re.compile(
    rf"""(?P<quote>") | \\\n | \\(?P<escaped>["\\$`]) | {EXPANSION} | (?P<text>[^"\\$`]+|[\\$])""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
ANSI_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
CONDITION_OPERATORS = re.compile(r"&&|\|\||[<>](?!\()|[()|]")
COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
NUMBER = re.compile(r"-?\d+|\$[?#]|\$\{#\w+\}")


class UnparsedError(Exception):
    """The text is not valid, or is not certain to mean to the shell what it seems to."""


@dataclass(frozen=True, slots=True)
class Word:
    """A word of a command without its quotes, and what the shell may still make of it."""

    text: str  # expansions stay as they were written
    dynamic: bool = False  # its text is only known once it runs
    splits: bool = False  # it may become no word, or several
    may_be_option: bool = False  # the shell may expand it into any option
    variables: frozenset[str] = frozenset()  # those that could turn it into an option, if the script set them
    computed: bool = False  # it may hold what another command read
    globbed: bool = False  # it starts with a wildcard, so a file named like an option could take its place

    @property
    def expansions(self) -> list[str]:
        """The variables whose values it holds. `${name:+set}` only tests one."""
        return EXPANDED_NAME.findall(self.text) if self.dynamic else []

    def given(self, chosen: frozenset[str]) -> "Word":
        if chosen.isdisjoint(self.expansions) and chosen.isdisjoint(self.variables):
            return self
        return replace(self, may_be_option=self.may_be_option or bool(self.variables & chosen), computed=True)

    def tail(self, start: int) -> "Word":
        return replace(self, text=self.text[start:])

    def assigned_to(self, name: str) -> "Word":
        return replace(self, text=f"{name}={self.text}")


@dataclass(frozen=True, slots=True)
class Redirect:
    operator: str
    target: Word


@dataclass(frozen=True, slots=True)
class Command:
    words: tuple[Word, ...] = ()
    assignments: tuple[Word, ...] = ()  # NAME=value
    redirects: tuple[Redirect, ...] = ()
    stdin: Word | None = None  # a heredoc or a here-string
    has_input: bool = False  # its input comes from a pipe or a file

    @property
    def program(self) -> str:
        return self.words[0].text if self.words else ""


@dataclass
class WordBuilder:
    """A word as it is read, part by part."""

    text: str = ""
    literal: str = ""  # the text without its expansions, any of which may be empty
    bare: str = ""  # the unquoted text, in which globs and braces count
    dynamic: bool = False
    splits: bool = False
    may_be_option: bool = False
    computed: bool = False
    variables: set[str] = field(default_factory=set)

    def add_text(self, text: str) -> None:
        self.may_be_option |= self.dynamic and not self.literal and text.startswith("-")
        self.text += text
        self.literal += text

    def add_expansion(self, text: str, *, quoted: bool, may_be_option: bool, variable: str = "") -> None:
        splits = not quoted or "@" in text[:3] or "[@]" in text
        if splits or not self.literal:
            self.may_be_option |= may_be_option
            self.variables.add(variable)
        self.text += text
        self.dynamic = True
        self.computed |= may_be_option
        self.splits |= splits

    def word(self) -> Word:
        braces = "{" in self.bare and "}" in self.bare and ("," in self.bare or ".." in self.bare)
        spreads = braces or "*" in self.bare or "?" in self.bare or ("[" in self.bare and "]" in self.bare)
        hidden = braces and self.literal.startswith("{") and (self.dynamic or bool(re.search(r"-|\.\.", self.text)))
        dynamic, splits, may_be_option = self.dynamic or spreads, self.splits or spreads, self.may_be_option or hidden
        globbed = spreads and self.literal.startswith(("*", "?", "[", "{*"))
        return Word(self.text, dynamic, splits, may_be_option, frozenset(self.variables), self.computed, globbed)


@dataclass
class Scanner:
    source: str
    substitution: Callable[[int], int]  # reads the `$(…)` that starts at a place, and gives its end
    backticks: Callable[[str], None]

    def tokens(self, start: int, end: int, operators: re.Pattern[str] = REDIRECT) -> Iterator[tuple[str, Word | None]]:
        """Each token as it is written, with its word, or with None if it is an operator."""
        while (start := self._match(BLANKS, start, end).end()) < end:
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
        builder = WordBuilder()
        while start < end:
            if self.source.startswith(('"', '\\"'), start):
                stop = self.source.index('"', start) + 1
                builder.add_text(self.source[start:stop])
                start = stop
            else:
                start = self._part(self._match(QUOTED, start, end), builder, quoted=True)
        return builder.word()

    def _word(self, start: int, end: int) -> tuple[int, Word]:
        builder, position = WordBuilder(), start
        while part := UNQUOTED.match(self.source, position, end):
            if part.lastgroup == "quote":
                position = self._double_quoted(part.end(), end, builder)
            else:
                position = self._part(part, builder, quoted=False)
        if not start < position <= end:
            raise UnparsedError
        return position, builder.word()

    def _double_quoted(self, position: int, end: int, builder: WordBuilder) -> int:
        while (part := self._match(QUOTED, position, end)).lastgroup != "quote":
            position = self._part(part, builder, quoted=True)
        return part.end()

    def _match(self, parts: re.Pattern[str], position: int, end: int) -> re.Match[str]:
        if part := parts.match(self.source, position, end):
            return part
        raise UnparsedError

    def _part(self, part: re.Match[str], builder: WordBuilder, *, quoted: bool) -> int:
        match part.lastgroup:
            case "bare" | "single" | "escaped" | "text" as group:
                builder.add_text(part[group])
                builder.bare += part[0] if group == "bare" else ""
            case "ansi":
                _add_ansi(part["ansi"], builder)
            case "name" | "braced" | "edited" as group:
                name = part[group]
                may_be_option = group == "edited" or bool(pattern("shell", "chosen_variables").fullmatch(name))
                builder.add_expansion(part[0], quoted=quoted, may_be_option=may_be_option, variable=name)
            case "arithmetic":
                builder.add_expansion(part[0], quoted=True, may_be_option=False)
            case "substitution" | "process" | "backticks":
                return self._substitute(part, builder, quoted=quoted)
            case "unsafe" | "unsafe_braces":
                # Arithmetic on a variable, `${!x}` and `${x@P}` all run any command that the value holds.
                raise UnparsedError
        return part.end()

    def _substitute(self, part: re.Match[str], builder: WordBuilder, *, quoted: bool) -> int:
        if part.lastgroup == "backticks":
            end, inner = part.end(), part[0][1:-1]
            self.backticks(re.sub(r'\\([\\`$"])' if quoted else r"\\([\\`$])", r"\1", inner))
        else:
            end = self.substitution(part.start())
            inner = self.source[part.end() : end - 1]
        is_file = part.lastgroup == "process"
        may_be_option = not is_file and not pattern("shell", "plain_output").fullmatch(inner)
        builder.add_expansion(self.source[part.start() : end], quoted=quoted or is_file, may_be_option=may_be_option)
        return end


def simple_command(scanner: Scanner, start: int, end: int, heredoc: Word | None) -> Command:
    words: list[Word] = []
    assignments: list[Word] = []
    redirects: list[Redirect] = []
    tokens = scanner.tokens(start, end)
    for written, word in tokens:
        if len(words) + len(assignments) + len(redirects) > MAX_WORDS:
            raise TooLargeError
        if word:
            (assignments if not words and ASSIGNMENT.match(written) else words).append(word)
        elif target := next(tokens, ("", None))[1]:
            redirects.append(Redirect(written, target))
        else:
            raise UnparsedError
    stdin = _stdin(redirects, heredoc)
    has_input = not stdin and any("<" in each.operator and each.target.text != "/dev/null" for each in redirects)
    return Command(tuple(words), tuple(assignments), tuple(redirects), stdin, has_input)


def conditional(scanner: Scanner, start: int, end: int) -> Command:
    """Reads `[[ … ]]`. A numeric comparison runs any command in its sides, so they must be plain numbers."""
    texts = [word.text if word else written for written, word in scanner.tokens(start, end, CONDITION_OPERATORS)]
    sides = [texts[i + step] for i, text in enumerate(texts[:-1]) if text in COMPARISONS for step in (-1, 1)]
    if "-v" in texts or "]]" in texts[:-1] or not all(map(NUMBER.fullmatch, sides)):
        raise UnparsedError
    return Command((Word("test"),))


def loop_variable(scanner: Scanner, start: int, end: int) -> Command:
    """Reads `for name in a b` as a command that assigns each value to the name."""
    _, name, *rest = simple_command(scanner, start, end, None).words
    values = rest[1:] or [Word("$@", dynamic=True, splits=True, may_be_option=True)]
    return Command(assignments=tuple(value.assigned_to(name.text) for value in values))


def _add_ansi(text: str, builder: WordBuilder) -> None:
    if set(re.findall(r"\\(.)", text, re.DOTALL)) <= ANSI_ESCAPES.keys():
        builder.add_text(re.sub(r"\\(.)", lambda escape: ANSI_ESCAPES[escape[1]], text))
    else:
        builder.add_expansion(f"$'{text}'", quoted=True, may_be_option=True)


def _stdin(redirects: list[Redirect], heredoc: Word | None) -> Word | None:
    if sum(redirect.operator.lstrip("0123456789") in ("<<", "<<-") for redirect in redirects) != bool(heredoc):
        raise UnparsedError
    inputs = [redirect for redirect in redirects if "<" in redirect.operator or redirect.operator.startswith("0")]
    if len(inputs) != 1:
        return None
    return {"<<": heredoc, "<<-": heredoc, "<<<": inputs[0].target}.get(inputs[0].operator)
