"""The folder in which a coding agent works. It is on another machine, so only the caller can follow its links."""

import ntpath
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from approvals.analysis.facts import Call
from approvals.analysis.places import SHARE, is_secret
from approvals.analysis.tables import pattern

LINKS = "links"  # the annotation that says where each path really leads: one place, or a list
LONGEST_PATH = 4096
DRIVE = re.compile(r"[A-Za-z]:[/\\]")


@dataclass(frozen=True)
class Project:
    folder: str
    links: Mapping[str, list[str]]

    @classmethod
    def of(cls, call: Call) -> Self:
        given = call.annotations.get(LINKS)
        pairs = given.items() if isinstance(given, Mapping) else ()
        links = {path: list(map(str, real if isinstance(real, list) else [real])) for path, real in pairs}
        return cls(posixpath.normpath(call.cwd), links)

    def places(self, path: str) -> set[str]:
        """Where a path seems to lead, and where it does."""
        return set(map(self._absolute, [path, *self.links.get(path, [])]))

    def is_secret(self, path: str) -> bool:
        return any(map(is_secret, self.places(path)))

    def holds(self, path: str) -> bool:
        """Whether it is one of the project's ordinary files or folders."""
        if len(path) > LONGEST_PATH or pattern("places", "wider_than_a_project").fullmatch(self.folder):
            return False
        return self.folder.startswith("/") and all(map(self._is_ordinary, self.places(path)))

    def _is_ordinary(self, place: str) -> bool:
        is_inside = f"{place}/".startswith(f"{self.folder}/")
        return is_inside and not is_secret(place) and not pattern("places", "controlling_files").search(place)

    def _absolute(self, path: str) -> str:
        if SHARE.match(path):
            return path
        if DRIVE.match(self.folder):
            return ntpath.normpath(ntpath.join(self.folder, path)).replace("\\", "/")
        return posixpath.normpath(path if path.startswith("~") else posixpath.join(self.folder, path))
