"""The record of what a call did to files."""

import base64
import hashlib
import zlib
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from approvals.phrases import say
from approvals.undoability import Undoability, except_for
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import MAX_FILE_BYTES, Folder, read_blob
from taskagent.tools.undo.files import entries
from taskagent.tools.undo.files.entries import Entry, TooMany, Type, is_file, is_own
from taskagent.tools.undo.files.reach import Names
from taskagent.tools.undo.record import Record

KIND = "files"
MAX_KEPT_BYTES = MAX_FILE_BYTES  # so whatever a file tool can replace is kept
MAX_KEPT_MB = MAX_KEPT_BYTES // 2**20
NOT_ALL_KEPT = say("Some files are too large to keep, or cannot be read, so they cannot be put back.")


class Doubt(StrEnum):
    """Why a change that was found after a shell command may not be the command's, or may not be safe to reverse."""

    UNNAMED = "unnamed"  # the command could have made it. This one alone is no conflict
    OTHERS = "others"
    REMAINS = "remains"  # it may be all that is left of a file that was not kept
    CUT_OFF = "cut off"


@dataclass(frozen=True)
class Change:
    name: str
    before: Entry | None
    after: Entry | None
    doubt: str = ""

    @classmethod
    def from_json(cls, name: str, before: list[Any] | None, after: list[Any] | None, doubt: str) -> Self:
        return cls(name, Entry(*before) if before else None, Entry(*after) if after else None, doubt)

    def as_json(self) -> list[Any]:
        return [self.name, *(one and list(vars(one).values()) for one in (self.before, self.after)), self.doubt]


@dataclass
class Contents:
    """The earlier bytes of shared files, by digest. Those of a task's own files stay in `FormerFile`."""

    packed: dict[str, str] = field(default_factory=dict)

    def add(self, entry: Entry, content: bytes) -> Entry:
        if (entry := entry.holding(content)).digest not in self.packed:
            self.packed[entry.digest] = base64.b64encode(zlib.compress(content, 1)).decode()
        return entry

    def can_put_back(self, name: str, entry: Entry | None) -> bool:
        if entry is None or is_own(name):
            return True
        return entry.digest in self.packed if is_file(entry) else entry.type != Type.OTHER

    def of(self, name: str, entry: Entry | None) -> bytes:
        if entry is None or not is_file(entry):
            return b""
        return read_blob(entry.digest) if is_own(name) else zlib.decompress(base64.b64decode(self.packed[entry.digest]))


@dataclass(frozen=True)
class FileRecord:
    folder: Folder  # the task's, with the paths that its agent might use
    changes: list[Change]
    contents: Contents
    repositories: dict[str, str] = field(default_factory=dict)  # for each .git that changed, a digest of the rest of it
    watch: dict[str, Any] | None = None  # while a command runs: its `changes` then hold all that it might change

    @classmethod
    def read(cls, record: Record) -> Self:
        stored = record.content
        folder = Folder(stored["task"], paths=stored["paths"], within=stored["within"])
        changes = [Change.from_json(*one) for one in stored["changes"]]
        return cls(folder, changes, Contents(stored["contents"]), stored["repositories"], stored["watch"])

    def as_record(self, gaps: Iterable[str] = ()) -> Record:
        wanted = {one.before.digest for one in self.changes if one.before}
        content = {
            "task": self.folder.task_id,
            "paths": list(self.folder.paths),
            "within": list(self.folder.within),
            "changes": [one.as_json() for one in self.changes],
            "contents": {digest: packed for digest, packed in self.contents.packed.items() if digest in wanted},
            "repositories": self.repositories,
            "watch": self.watch,
        }
        return Record(KIND, content, self._undoability(gaps))

    def _undoability(self, gaps: Iterable[str]) -> Undoability:
        is_whole = self.watch or all(self.contents.can_put_back(one.name, one.before) for one in self.changes)
        return except_for(gaps if is_whole else [NOT_ALL_KEPT, *gaps])


def record_of_one_file(folder: Folder, name: str, before: bytes | None, after: bytes | None) -> Record:
    """For a tool that is about to write or delete this file. None stands for no file."""
    contents, found = Contents(), entries.look(folder, name)
    entry = found or Entry(Type.FILE)
    earlier = None if before is None else entry.holding(before) if is_own(name) else contents.add(entry, before)
    changes = [Change(name, earlier, None if after is None else entry.holding(after))]
    absent = (above for above in entries.folders_above(name) if not found and not entries.look(folder, above))
    changes += [Change(above, None, Entry(Type.FOLDER)) for above in absent]
    return FileRecord(folder, changes, contents).as_record()


def change_of_own_file(folder: Folder, name: str, path: Path | None) -> Change:
    """For a file of the task that is about to get the content at this path, or with None to be deleted."""
    return Change(name, entries.look(folder, name), Entry(Type.FILE).holding(path.read_bytes()) if path else None)


def record_of_nothing(folder: Folder) -> Record:
    return FileRecord(folder, [], Contents()).as_record()


def within_budget(sizes: Mapping[str, int], *preferred: Container[str]) -> list[str]:
    """The files that one record has room for. Those that are preferred come first, and then the smallest."""
    if sum(sizes.values()) <= MAX_KEPT_BYTES:
        return list(sizes)
    kept, room = [], MAX_KEPT_BYTES
    for name in sorted(sizes, key=lambda name: ([name not in names for names in preferred], sizes[name])):
        if sizes[name] <= room:
            kept.append(name)
            room -= sizes[name]
    return kept


def repository_of(name: str) -> str:
    """The .git folder that it is in, or is itself, or ""."""
    top, git, _ = f"{name}/".partition("/.git/")
    return f"{top}/.git" if git and not is_own(name) else ""


def repository_digests(folder: Folder, changed: Collection[str]) -> dict[str, str]:
    """For each .git folder with such a name in it, a digest of all else that it holds. "" if that cannot be told."""
    return {git: _digest_of_rest(folder, git, changed) for git in set(map(repository_of, changed)) if git}


def _digest_of_rest(folder: Folder, git: str, changed: Collection[str]) -> str:
    try:
        listed = entries.listing_of(Names([git]), 2 * entries.MAX_ENTRIES).entries
    except (TooMany, ToolError):
        return ""
    digest = hashlib.sha256()
    for name, entry in sorted(listed.items()):
        if is_file(entry) and repository_of(name) == git and name not in changed:
            is_named_by_content = name.startswith(f"{git}/objects/") or entry.size > MAX_FILE_BYTES
            content = b"" if is_named_by_content else entries.read(folder, name, entry) or b""
            digest.update(repr((name, entry.size, entry.holding(content).identity)).encode())
    return digest.hexdigest()
