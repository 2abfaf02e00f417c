"""The data folder's files, on their way into a backup."""

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO
from urllib.parse import quote

from django.conf import settings
from django.core.exceptions import ValidationError

from taskagent.upkeep.archive import Writer
from taskagent.upkeep.manifest import Entry, Member

FOLDERS = ("workspace", "mailbox")
FILES = ("mcp.json",)
SQLITE_START = b"SQLite format 3\0"
LOCK_SECONDS = 30


@dataclass
class Packer:
    archive: Writer
    entries: list[Entry] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    journals: set[Path] = field(default_factory=set)  # a database's copy already has what they hold

    def pack(self) -> None:
        for name in FILES:
            with suppress(FileNotFoundError), (settings.HOME / name).open("rb") as file:
                self._add_file(settings.HOME / name, file)
        for path, folder in _walk():
            with suppress(FileNotFoundError):  # deleted since it was listed
                self._add(path, folder)

    def _add(self, path: Path, folder: int) -> None:
        status = os.stat(path.name, dir_fd=folder, follow_symlinks=False)
        if stat.S_ISDIR(status.st_mode):
            self._list(path, status, None)
        elif not stat.S_ISREG(status.st_mode):
            self.left_out.append(_name(path))
        elif path not in self.journals:
            with os.fdopen(
                os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb"
            ) as file:
                self._add_file(path, file)

    def _add_file(self, path: Path, file: IO[bytes]) -> None:
        status = os.fstat(file.fileno())
        with ExitStack() as stack:
            if os.pread(file.fileno(), len(SQLITE_START), 0) == SQLITE_START:
                copy = stack.enter_context(NamedTemporaryFile(dir=settings.HOME, prefix=".copy-"))
                if _copy_database(path, copy.name):
                    file = copy
                    self.journals |= {Path(f"{path}-{ending}") for ending in ("wal", "shm", "journal")}
            self._list(path, status, self.archive.add(_name(path), iter(partial(file.read, 2**20), b"")))

    def _list(self, path: Path, status: os.stat_result, content: Member | None) -> None:
        mode = status.st_mode & 0o777
        self.entries.append(Entry(path=_name(path), mode=mode, modified=status.st_mtime, content=content))


def _walk() -> Iterator[tuple[Path, int]]:
    """Each path, and its open folder. A database sorts before its journals."""
    for name in FOLDERS:
        if (settings.HOME / name).is_dir():
            # The folder itself may be a link to another disk. The slash follows that one link.
            for parent, folders, files, descriptor in os.fwalk(f"{settings.HOME / name}/", onerror=_unless_gone):
                yield from ((Path(parent, child), descriptor) for child in sorted(folders + files))


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _copy_database(path: Path, target: str) -> bool:
    """False if the file only starts like a database."""
    try:
        with (
            closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", LOCK_SECONDS, uri=True)) as source,
            closing(sqlite3.connect(target)) as copy,
        ):
            # Takes the read lock first, for which backup() would wait without end.
            source.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
            source.backup(copy)
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_READONLY):
            return False
        raise ValidationError(f"Cannot copy {path}: {error}.") from None
    return True


def _name(path: Path) -> str:
    return quote(bytes(path.relative_to(settings.HOME)), safe="/ ")
