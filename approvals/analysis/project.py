"""A coding agent's project, and whether a path or a word of a command stays among its ordinary files."""

import ntpath
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from approvals.analysis.facts import Call
from approvals.analysis.names import SHARE, is_secret
from approvals.analysis.shell.words import Word
from approvals.analysis.tables import listed, pattern

LINKS = "links"  # the annotation that says where each path really leads: one place, or a list
CURRENT_FOLDER = "current_folder"  # the annotation that says where relative paths start, if not at `cwd`
LONGEST_PATH = 4096
DRIVE = re.compile(r"[A-Za-z]:[/\\]")
PIECE = re.compile(r"[^\s=,:;&|<>()'\"]+")
PREFIX = re.compile(r"@|-[A-Za-z0-9]{1,20}")  # a path can start anywhere in it, as in -sC../other or @../options
STILL_QUOTED = re.compile(r"""["'\\]""")  # an inner shell would read it as another word
UNFORESEEABLE = re.compile(r"[$`{]|(?:^|/)\.[^/]*[*?\[]")  # a glob such as .* can match the parent folder
MOVES = {"cd", "pushd", "popd"}


@dataclass(frozen=True)
class Project:
    """The folder in which a coding agent works. It is on another machine, so the caller says where links lead."""

    folder: str
    links: Mapping[str, list[str]]
    start: str  # of relative paths

    @classmethod
    def of(cls, call: Call) -> Self:
        given = call.annotations.get(LINKS)
        pairs = given.items() if isinstance(given, Mapping) else ()
        links = {path: list(map(str, real if isinstance(real, list) else [real])) for path, real in pairs}
        folder = posixpath.normpath(call.cwd)
        project, current = cls(folder, links, folder), call.annotations.get(CURRENT_FOLDER)
        if current is None:
            return project
        is_absolute = isinstance(current, str) and (current.startswith("/") or DRIVE.match(current))
        return project.moved_to(current if is_absolute else "/")

    def moved_to(self, path: str) -> Self:
        return replace(self, start=self._absolute(path))

    def places(self, path: str) -> set[str]:
        """The absolute form of a path, and of each place that it links to."""
        return set(map(self._absolute, [path, *self.links.get(path, [])]))

    def is_secret(self, path: str) -> bool:
        return any(map(is_secret, self.places(path)))

    def contains(self, path: str) -> bool:
        """Whether it is one of the project's ordinary files or folders."""
        if len(path) + len(self.start) > LONGEST_PATH or pattern("places", "wider_than_a_project").fullmatch(
            self.folder
        ):
            return False
        return self.folder.startswith("/") and all(map(self._is_ordinary, self.places(path)))

    def contains_word(self, word: Word) -> bool:
        """Whether it names only the project's files. Any piece of a word may be a path, so each is checked."""
        if (word.dynamic and UNFORESEEABLE.search(word.text)) or "://" in word.text or STILL_QUOTED.search(word.text):
            return False
        pieces = PIECE.findall(word.text)
        paths = [word.text, *(path for piece in pieces for path in _possible_paths(piece))]
        return MOVES.isdisjoint(pieces) and all(map(self.contains, paths))

    def has_program(self, name: str) -> bool:
        """Whether it is the system's or the project's. Links are ignored, as a virtual environment's Python is one."""
        return name.rpartition("/")[0] in listed("shell", "system_folders") or replace(self, links={}).contains(name)

    def _is_ordinary(self, place: str) -> bool:
        is_inside = f"{place}/".startswith(f"{self.folder}/")
        return is_inside and not is_secret(place) and not pattern("places", "controlling_files").search(place)

    def _absolute(self, path: str) -> str:
        if SHARE.match(path):
            return path
        if DRIVE.match(self.folder):
            return ntpath.normpath(ntpath.join(self.start, path)).replace("\\", "/")
        return posixpath.normpath(path if path.startswith("~") else posixpath.join(self.start, path))


def _possible_paths(piece: str) -> list[str]:
    prefix = PREFIX.match(piece)
    return [piece[start:] for start in range(prefix.end() + 1 if prefix else 1)]
