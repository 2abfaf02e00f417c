"""What stands at a name, and how something else is put there. As in `workspace`, no link is followed."""

import hashlib
import os
import re
import stat
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum

from taskagent.tools import workspace
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import SHARED, Folder
from taskagent.tools.models import File
from taskagent.tools.undo.files.git_index import staged_digest

TOP = "workspace"
OPEN_TO_US = stat.S_IRWXU
MAX_ENTRIES = 10_000  # listed before a command. Twice as many are listed after it
MAX_PATH_LENGTH = 4096
DRAFT = re.compile(r"\.[0-9a-f]{32}\.draft")  # a file that a tool or an undo is about to move into place


class Type(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    LINK = "link"
    OTHER = "other"  # a named pipe, say


@dataclass(frozen=True)
class Entry:
    type: str
    mode: int | None = None  # None for a task's own file, and where the umask decides
    size: int = 0
    digest: str = ""  # the SHA-256 of a file that has been read, or where a link leads
    stamp: str = ""  # a file's inode and times, for one that has not
    has_other_names: bool = False  # hard links, which change with it
    staged: str = ""  # of a Git index that has been read, a digest of what it stages

    @property
    def identity(self) -> list[object]:
        return [self.type, self.mode, self.size, self.staged or self.digest or self.stamp]

    def holding(self, content: bytes) -> "Entry":
        return replace(
            self, size=len(content), digest=hashlib.sha256(content).hexdigest(), staged=staged_digest(content)
        )


class TooMany(Exception):
    """A listing would pass its limit."""


@dataclass
class Listing:
    entries: dict[str, Entry] = field(default_factory=dict)
    closed: set[str] = field(default_factory=set)  # the folders that could not be looked into


def is_same(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    if (one.type, one.size) != (other.type, other.size) or len({one.mode, other.mode} - {None}) > 1:
        return False
    if one.staged and other.staged:
        return one.staged == other.staged
    return one.digest == other.digest if one.digest and other.digest else one.stamp == other.stamp


def is_file(entry: Entry | None) -> bool:
    return entry is not None and entry.type == Type.FILE


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.type == Type.FOLDER


def is_own(name: str) -> bool:
    """Whether it names a file of the task. Those have no modes, links or folders."""
    return name != TOP and not name.startswith(SHARED)


def folders_above(name: str) -> Iterator[str]:
    """Nearest first, and without the workspace itself."""
    while (name := name.rpartition("/")[0]).startswith(SHARED):
        yield name


def look(folder: Folder, name: str) -> Entry | None:
    """What is there, without reading it. Raises ToolError if that cannot be told."""
    if not is_own(name):
        return look_in_workspace(name)
    found = File.objects.filter(task_id=folder.task_id, name=name).values_list("size", "blob").first()
    return Entry(Type.FILE, None, *found) if found else None


def look_in_workspace(name: str) -> Entry | None:
    with suppress(workspace.Missing, workspace.Obstructed), workspace.open_parent(_openable(name)) as (parent, leaf):
        return _entry(parent, leaf)
    return None


def read(folder: Folder, name: str, entry: Entry) -> bytes | None:
    """A file's bytes. None if it cannot be read, or has grown or gone."""
    with suppress(ToolError):
        return folder.read(name) if is_own(name) else workspace.read(name, entry.size)
    return None


def children(name: str, limit: int, among: Container[str] | None = None) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    with workspace.open_parent(f"{name}/") as (parent, _), os.scandir(parent) as listed:
        for leaf in (one.name for one in listed if not DRAFT.fullmatch(one.name)):
            if among is not None and f"{name}/{leaf}" not in among:
                continue
            if len(found) >= limit or len(name) > MAX_PATH_LENGTH:
                raise TooMany
            with suppress(FileNotFoundError):
                found[f"{name}/{leaf}"] = _entry(parent, leaf)
    return found


def listing_of(names: Container[str], limit: int) -> Listing:
    """The workspace itself, and those of these names that it has. No file is read."""
    listing = Listing({TOP: top} if (top := look_in_workspace(TOP)) else {})
    waiting = [name for name, entry in listing.entries.items() if is_folder(entry)]
    while waiting:
        try:
            found = children(name := waiting.pop(), limit - len(listing.entries), names)
        except ToolError:
            listing.closed.add(name)
        else:
            listing.entries |= found
            waiting += [name for name, entry in found.items() if is_folder(entry)]
    return listing


def put(folder: Folder, name: str, entry: Entry, content: bytes) -> None:
    """Puts a file, a link or an empty folder in place in one step. No folder may be there, and for a folder nothing."""
    if is_own(name):
        return folder.write(name, content)
    with workspace.open_parent(name) as (parent, leaf):
        # A second undo finds under this name what a killed one left.
        draft = f".{hashlib.sha256(os.fsencode(leaf + entry.digest)).hexdigest()[:32]}.draft"
        _discard(parent, draft)
        try:
            _make(parent, draft, entry, content)
            os.replace(draft, leaf, src_dir_fd=parent, dst_dir_fd=parent)
        finally:
            _discard(parent, draft)
    return None


def remove(folder: Folder, name: str) -> None:
    """Removes a file, a link or an empty folder."""
    if is_own(name):
        return folder.delete(name)
    with workspace.open_parent(name) as (parent, leaf):
        _discard(parent, leaf)
    return None


def set_mode(name: str, mode: int) -> None:
    with workspace.open_parent(_openable(name)) as (parent, leaf):
        os.chmod(leaf, mode, dir_fd=parent, follow_symlinks=False)


def _openable(name: str) -> str:
    return f"{TOP}/." if name == TOP else name


def _entry(parent: int, leaf: str) -> Entry:
    status = os.stat(leaf, dir_fd=parent, follow_symlinks=False)
    if stat.S_ISDIR(status.st_mode):
        return Entry(Type.FOLDER, stat.S_IMODE(status.st_mode))
    if stat.S_ISLNK(status.st_mode):
        return Entry(Type.LINK, digest=os.readlink(leaf, dir_fd=parent))
    if not stat.S_ISREG(status.st_mode):
        return Entry(Type.OTHER)
    # Without the set-user-ID bit: a file that is put back belongs to us, whoever had it before.
    stamp = f"{status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Entry(Type.FILE, status.st_mode & 0o777, status.st_size, stamp=stamp, has_other_names=status.st_nlink > 1)


def _make(parent: int, leaf: str, entry: Entry, content: bytes) -> None:
    if entry.type == Type.LINK:
        os.symlink(entry.digest, leaf, dir_fd=parent)
    elif entry.type == Type.FOLDER:
        os.mkdir(leaf, dir_fd=parent)
        if entry.mode is not None:
            os.chmod(leaf, entry.mode, dir_fd=parent, follow_symlinks=False)
    else:
        with os.fdopen(os.open(leaf, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), "wb") as file:
            file.write(content)
            os.fchmod(file.fileno(), entry.mode or 0)


def _discard(parent: int, leaf: str) -> None:
    with suppress(FileNotFoundError):
        status = os.stat(leaf, dir_fd=parent, follow_symlinks=False)
        (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(leaf, dir_fd=parent)
