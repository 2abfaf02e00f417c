"""Looks at the agent's disk, which the server cannot see: where links lead, and what a Write would replace."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Union

from taskagent.integrations.client import Json

MAX_REPLACED = 100_000  # bytes
PATH_ARGUMENTS = ("file_path", "notebook_path", "path")
SECRET_NAME = re.compile(
    r"secret|credential|password|^id_|account.*\.json$|\.(?:env|pem|key|p12|pfx|ppk|tfstate|tfvars)$", re.IGNORECASE
)

MAX_COMMAND = 50_000  # characters; the server passes no longer one
MAX_FOLDERS = 50
MAX_NAMES = 20_000
ANYWHERE = "/"  # outside every project
PIECE = re.compile(r"[^\s=,:;&|<>()'\"]+")
QUOTED = re.compile(r"""(["'])(.+?)\1""")
ATTACHED = re.compile(r"(?<!\S)(?:@|-[A-Za-z0-9])([^\s;&|<>()]+)")  # as in -Cweb
BUNDLED = re.compile(r"[A-Za-z0-9]{0,20}")  # as in -sCweb
COPY = re.compile(r"(?<![\w.-])cp\s")
RECURSIVE = re.compile(r"\s-(?:[A-Za-z]*[rRa]|-rec|-ar)")
GLOB = re.compile(r"[*?\[]")


def annotations(tool: str, args: Json, project: str, shell: str = "") -> Json:
    """Relative paths start at `shell`, which by default is the project's own folder."""
    cwd = _real_path(shell or project, project, project)
    if tool == "Bash":
        links = _links_of_command(str(args.get("command")), cwd, project)
    else:
        paths = [path for name in PATH_ARGUMENTS if isinstance(path := args.get(name), str)]
        links = _links_of_files(paths, cwd, project)
    found: Json = {"links": links} if links else {}
    if cwd != _apparent("", project):
        found["current_folder"] = cwd
    if tool == "Write" and isinstance(path := args.get("file_path"), str):
        found["replaces"] = _present_text(Path(_real_path(path, cwd, project)), project)
    return found


def _present_text(file: Path, project: str) -> Union[str, bool]:
    """The text that a Write would replace. False if there is no file, and True if its text must not be sent."""
    parts = file.relative_to(project).parts if file.is_relative_to(project) else ("..",)
    is_private = any(part.startswith(".") for part in parts) or bool(SECRET_NAME.search(file.name))
    try:
        if file.stat().st_size > MAX_REPLACED or is_private or not file.is_file():
            return True
        text = file.read_bytes().decode()
    except (OSError, UnicodeError) as error:
        return not isinstance(error, FileNotFoundError)
    return "\0" in text or text


def _real_path(path: str, cwd: str, project: str) -> str:
    """Follows a path's links. The result is spelled from `project` if possible, as that may itself be a link."""
    real, root = Path(os.path.realpath(_on_disk(path, cwd))), os.path.realpath(project)
    return _apparent(real.relative_to(root), project) if real.is_relative_to(root) else str(real)


def _links_of_files(paths: list[str], cwd: str, project: str) -> dict[str, list[str]]:
    return {path: [real] for path in paths if (real := _real_path(path, cwd, project)) != _apparent(path, cwd)}


def _links_of_command(command: str, cwd: str, project: str) -> dict[str, list[str]]:
    """Maps each word of a command that passes through a link to every place that it may lead to.

    `cd`, or an option such as -C, can make any folder that the command names the start of its other paths. A word that
    stands for too much to look at may lead anywhere.
    """
    links: defaultdict[str, set[str]] = defaultdict(set)
    words, shell, folders = sorted(_words(command[:MAX_COMMAND])), _Expander(cwd), [""]
    seen = {_apparent("", cwd)}
    named: dict[str, set[str]] = defaultdict(set)  # each place, with the words that stand for it
    for folder in folders:
        for word in words:
            for place in shell.expand(word, folder):
                real = _real_path(place, cwd, project) if place else ANYWHERE
                named[place].add(word)
                if real != _apparent(place, cwd):
                    links[word].add(real)
                if place and real not in seen and os.path.isdir(real):  # noqa: PTH112 (Path.is_dir can raise)
                    seen.add(real)
                    if len(folders) < MAX_FOLDERS:
                        folders.append(place)
                    else:
                        links[word].add(ANYWHERE)
    if COPY.search(command):
        for folder, link in shell.overwritten(set(named) - {""}, is_deep=bool(RECURSIVE.search(command))):
            for word in named[folder]:
                links[word].add(_real_path(link, cwd, project) if link else ANYWHERE)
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
        """The paths that a word stands for in that folder, if their start exists. One empty path if too many."""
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

    def overwritten(self, places: set[str], *, is_deep: bool) -> Iterator[tuple[str, str]]:
        """Each folder among the places, with a link in it that a copy of another would write through.

        The link is empty if there is too much to look at.
        """
        names = Counter(Path(place).name for place in places)
        listings: dict[str, list[os.DirEntry[str]]] = {}
        for folder in sorted(places):
            try:
                listings[folder] = self._list(folder)
            except OverflowError:
                yield folder, ""
        if is_deep:  # `cp -r a/. b` copies what is in the folder
            names.update(entry.name for entries in listings.values() for entry in entries)
        for folder, entries in listings.items():
            try:
                for entry in (one for one in entries if names[one.name] > int(is_deep)):
                    yield from ((folder, link) for link in self._links_at(entry, is_deep=is_deep))
            except (OverflowError, RecursionError):
                yield folder, ""

    def _links_at(self, entry: os.DirEntry[str], *, is_deep: bool) -> list[str]:
        if entry.is_symlink():
            return [entry.path]
        inside = self._list(entry.path) if is_deep and entry.is_dir() else []
        return [link for one in inside for link in self._links_at(one, is_deep=True)]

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


def _apparent(path: Union[str, Path], cwd: str) -> str:
    return os.path.normpath(Path(cwd, path))
