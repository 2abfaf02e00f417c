"""What the earlier commands of a call say about the files that a later one means."""

import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import product
from math import prod

from approvals.analysis.places import LONGEST_NAME, is_secret
from approvals.analysis.shell.arguments import Arguments
from approvals.analysis.shell.words import ASSIGNMENT, Word

CHOICE = re.compile(r"(\$\w+|\$\{\w+\}|\{[^{},]*,[^{}]*\})")
HOME = re.compile(r"^(?:~[\w-]*|\$HOME|\$\{HOME\})(?=/|$)")


@dataclass
class Trail:
    """Follows commands in the order in which they are written, without regard to branches or subshells."""

    spend: Callable[[int], None]  # counts the further meanings of words against a limit
    folders: set[str] = field(default_factory=lambda: {""})
    variables: dict[str, set[str]] = field(default_factory=dict)
    listed_a_secret: bool = False

    def assign(self, word: Word) -> None:
        if setting := ASSIGNMENT.fullmatch(word.text):
            name, value = setting.groups()
            earlier = self.variables.pop(name, set())  # or appending to a variable would double its values
            self.variables[name] = earlier | self._spellings(word.tail(len(word.text) - len(value)))

    def follow(self, found: Arguments) -> None:
        for word in found.given("assignment", "export"):
            self.assign(word)
        if "folder" in found.program.roles:
            self.folders = self.paths(next(found.given("folder"), Word("~")))
        self.listed_a_secret |= any(is_secret(word.text) for word in found.given("path", "listed"))

    def paths(self, word: Word) -> set[str]:
        names = {HOME.sub("/home/~", text) for text in self._spellings(word)}
        self.spend(len(names) * (len(self.folders) - 1))
        joined = (posixpath.join(folder, name) for folder in self.folders for name in names)
        return {posixpath.normpath(path)[-LONGEST_NAME:] for path in joined}

    def reaches_a_secret(self, files: Iterable[Word]) -> bool:
        return any(self._is_listed_secret(word) or any(map(is_secret, self.paths(word))) for word in files)

    def _is_listed_secret(self, word: Word) -> bool:
        """A name that comes from another command may be any that was listed."""
        return self.listed_a_secret and (word.wild or (word.dynamic and "{}" in word.text))

    def _spellings(self, word: Word) -> set[str]:
        if not word.dynamic:
            return {word.text}
        parts = CHOICE.split(word.text[-LONGEST_NAME:])
        choices = [self._choices(part) if index % 2 else {part} for index, part in enumerate(parts)]
        self.spend(prod(map(len, choices)) - 1)
        return {"".join(chosen)[-LONGEST_NAME:] for chosen in product(*choices)}

    def _choices(self, part: str) -> set[str]:
        return self.variables.get(part.strip("${}"), {part}) if part.startswith("$") else set(part[1:-1].split(","))
