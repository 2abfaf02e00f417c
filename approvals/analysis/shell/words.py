"""A word of a command, with its quotes removed and a record of what the shell may still make of it."""

import re
from dataclasses import dataclass, field, replace

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL | re.ASCII)
EXPANDED_NAME = re.compile(r"\$(?:\{(?!\w+:?\+))?(\w+)")


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # expansions stay as they were written
    dynamic: bool = False  # its text is only known once it runs
    splits: bool = False  # it may become no word, or several
    wild: bool = False  # it may become any option
    variables: frozenset[str] = frozenset()  # those that would make it wild if the command chose their values
    computed: bool = False  # it may hold what another command read
    globbed: bool = False  # it starts with a wildcard, so a file named like an option could take its place

    @property
    def expansions(self) -> list[str]:
        """The variables whose values it holds. `${name:+set}` only tests one."""
        return EXPANDED_NAME.findall(self.text) if self.dynamic else []

    def given(self, chosen: frozenset[str]) -> "Word":
        if chosen.isdisjoint(self.expansions) and chosen.isdisjoint(self.variables):
            return self
        return replace(self, wild=self.wild or bool(self.variables & chosen), computed=True)

    def tail(self, start: int) -> "Word":
        return replace(self, text=self.text[start:])

    def assigned_to(self, name: str) -> "Word":
        return replace(self, text=f"{name}={self.text}")


@dataclass
class Draft:
    """A word as it is read, part by part."""

    text: str = ""
    literal: str = ""  # the text without its expansions, any of which may be empty
    bare: str = ""  # the unquoted text, in which globs and braces count
    dynamic: bool = False
    splits: bool = False
    wild: bool = False
    computed: bool = False
    variables: set[str] = field(default_factory=set)

    def add_text(self, text: str) -> None:
        self.wild |= self.dynamic and not self.literal and text.startswith("-")
        self.text += text
        self.literal += text

    def add_expansion(self, text: str, *, quoted: bool, wild: bool, variable: str = "") -> None:
        splits = not quoted or "@" in text[:3] or "[@]" in text
        if splits or not self.literal:
            self.wild |= wild
            self.variables.add(variable)
        self.text += text
        self.dynamic = True
        self.computed |= wild
        self.splits |= splits

    def word(self) -> Word:
        braces = "{" in self.bare and "}" in self.bare and ("," in self.bare or ".." in self.bare)
        spreads = braces or "*" in self.bare or "?" in self.bare or ("[" in self.bare and "]" in self.bare)
        hidden = braces and self.literal.startswith("{") and (self.dynamic or bool(re.search(r"-|\.\.", self.text)))
        dynamic, splits, wild = self.dynamic or spreads, self.splits or spreads, self.wild or hidden
        globbed = spreads and self.literal.startswith(("*", "?", "[", "{*"))
        return Word(self.text, dynamic, splits, wild, frozenset(self.variables), self.computed, globbed)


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
    fed: bool = False  # its input comes from a pipe or a file


class UnparsedError(Exception):
    """The text is not valid, or is not certain to mean to the shell what it seems to."""
