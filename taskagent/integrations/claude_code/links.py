"""Where the paths in a call really lead. The server cannot see the agent's disk, so the hook follows the links."""

import os
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

MAX_COMMAND = 50_000  # characters; the server passes no longer one
MAX_FOLDERS = 50
MAX_NAMES = 20_000
ANYWHERE = "/"  # outside every project
PIECE = re.compile(r"[^\s=,:;&|<>()'\"]+")
QUOTED = re.compile(r"""(["'])(.+?)\1""")
ATTACHED = re.compile(r"(?<!\S)(?:@|-[A-Za-z0-9])([^\s;&|<>()]+)")  # as in -Cweb
BUNDLED = re.compile(r"[A-Za-z0-9]{0,20}")  # as in -sCweb
GLOB = re.compile(r"[*?\[]")


def real_path(path: str, cwd: str) -> str:
    """Spelled from `cwd` where it can be, since that may itself be reached through a link."""
    real, root = Path(os.path.realpath(_on_disk(path, cwd))), os.path.realpath(cwd)
    return _apparent(real.relative_to(root), cwd) if real.is_relative_to(root) else str(real)


def links_of_files(paths: list[str], cwd: str) -> dict[str, list[str]]:
    return {path: [real] for path in paths if (real := real_path(path, cwd)) != _apparent(path, cwd)}


def links_of_command(command: str, cwd: str) -> dict[str, list[str]]:
    """Each word that passes through a link, with every place that it may lead to.

    `cd`, or an option such as -C, can make any folder that the command names the start of its other paths.
    A word that stands for too much to look at may lead anywhere.
    """
    links: defaultdict[str, set[str]] = defaultdict(set)
    words, shell, folders = sorted(_words(command[:MAX_COMMAND])), _Expander(cwd), [""]
    seen = {_apparent("", cwd)}
    for folder in folders:
        for word in words:
            for place in shell.expand(word, folder):
                real = real_path(place, cwd) if place else ANYWHERE
                if real != _apparent(place, cwd):
                    links[word].add(real)
                if place and real not in seen and os.path.isdir(real):  # noqa: PTH112 (Path.is_dir can raise)
                    seen.add(real)
                    if len(folders) < MAX_FOLDERS:
                        folders.append(place)
                    else:
                        links[word].add(ANYWHERE)
    return {word: sorted(places) for word, places in links.items()}


def _words(command: str) -> set[str]:
    words = {*PIECE.findall(command), *(text for _, text in QUOTED.findall(command))}
    for attached in ATTACHED.findall(command):
        switches = BUNDLED.match(attached)
        words.update(attached[start:] for start in range(switches.end() + 1 if switches else 1))
    return {word for word in words if word and "\0" not in word}


class _Expander:
    """Expands words as a shell would, listing at most MAX_NAMES names for all of them together."""

    def __init__(self, cwd: str) -> None:
        self._cwd, self._left = cwd, MAX_NAMES

    def expand(self, word: str, folder: str) -> list[str]:
        """The paths that it stands for from that folder, whose start at least exists. One empty path if too many."""
        start = next((root for root in ("~/", "/") if word.startswith(root)), "")
        places, parts = [start or folder], word.removeprefix(start).split("/")
        first = f"{places[0] or '.'}/{parts[0]}"
        if (start and folder) or not (GLOB.search(parts[0]) or os.path.lexists(_on_disk(first, self._cwd))):
            return []
        try:
            for part in parts:
                places = [found for place in places for found in self._matches(place, part)]
        except (OverflowError, RecursionError):
            return [""]
        return [place for place in places if place]

    def _matches(self, place: str, part: str) -> list[str]:
        if not GLOB.search(part):
            return [_joined(place, part)]
        entries = [entry for entry in self._list(place) if part.startswith(".") or not entry.name.startswith(".")]
        if part != "**":
            pattern = part.replace("[^", "[!")
            return [_joined(place, one.name) for one in entries if one.name == part or fnmatchcase(one.name, pattern)]
        found = [place]
        for entry in entries:
            inner = _joined(place, entry.name)
            found += self._matches(inner, part) if entry.is_dir(follow_symlinks=False) else [inner]
        return found

    def _list(self, place: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(_on_disk(place, self._cwd)) as listing:
                entries = list(islice(listing, max(self._left, 0) + 1))
        except OSError:
            return []
        self._left -= len(entries)
        if entries and self._left < 0:
            raise OverflowError
        return entries


def _joined(place: str, name: str) -> str:
    return f"{place.removesuffix('/')}/{name}" if place else name


def _on_disk(path: str, cwd: str) -> Path:
    return Path(path).expanduser() if path.startswith("~/") else Path(cwd, path)


def _apparent(path: str | Path, cwd: str) -> str:
    return os.path.normpath(Path(cwd, path))
