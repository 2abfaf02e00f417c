"""What the commands of a call say about the files that any one of them means."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from math import prod

from approvals.analysis.names import LONGEST_NAME
from approvals.analysis.places import has_a_secrets_name, holds_secrets, is_secret
from approvals.analysis.shell.arguments import Arguments
from approvals.analysis.shell.words import ASSIGNMENT, Word

CHOICE = re.compile(r"(\$\w+|\$\{\w+\}|\{[^{},]*,[^{}]*\})")
HOME = re.compile(r"^(?:~[\w-]*|\$HOME|\$\{HOME\})(?=/|$)")


@dataclass
class Trail:
    """A `cd` may fail or be skipped, and a loop may run a later command first. So secrets are sought at the end, in
    every folder and with every value that the call could have reached."""

    spend: Callable[[int], None]  # counts the further meanings of words against a limit
    folders: set[str] = field(default_factory=lambda: {""})  # if every `cd` so far took effect
    possible_folders: set[str] = field(default_factory=lambda: {""})
    read: list[Word] = field(default_factory=list)
    searched: list[Word] = field(default_factory=list)  # read with all that is in them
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
            folder = next(found.given("folder"), Word("~"))
            self.folders = self.paths(folder)
            self.possible_folders |= self._joined(self.possible_folders, folder)
        self.listed_a_secret |= any(is_secret(word.text) for word in found.given("path"))
        self.listed_a_secret |= any(has_a_secrets_name(word.text) for word in found.given("listed"))

    def paths(self, word: Word) -> set[str]:
        return self._joined(self.folders, word)

    def reaches_a_secret(self) -> bool:
        read, searched = (
            {path for word in words for path in self._joined(self.possible_folders, word)}
            for words in (self.read, self.searched)
        )
        return (
            any(map(self._is_listed_secret, self.read))
            or any(map(is_secret, read | searched))
            or any(map(holds_secrets, searched))
        )

    def _joined(self, folders: set[str], word: Word) -> set[str]:
        names = {HOME.sub("/home/~", text) for text in self._spellings(word)}
        self.spend(len(names) * (len(folders) - 1))
        joined = (posixpath.join(folder, name) for folder in folders for name in names)
        return {posixpath.normpath(path)[-LONGEST_NAME:] for path in joined}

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
