"""A backup's files, on their way into the data folder."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import unquote_to_bytes

from django.conf import settings

from taskagent import home
from taskagent.upkeep.archive import Reader
from taskagent.upkeep.manifest import Entry, Member
from taskagent.upkeep.pack import FILES, FOLDERS


def unpack(archive: Reader, target: Path) -> None:
    target.mkdir()
    _write(archive, archive.manifest.key, target / home.KEY, 0o600)
    for entry in archive.manifest.entries:
        path = target / _inside(archive, entry)
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.content:
            _write(archive, entry.content, path, entry.mode)
            os.utime(path, (entry.modified, entry.modified))
        else:
            path.mkdir(entry.mode | 0o700, exist_ok=True)


def kept_in(folder: Path) -> list[Path]:
    """The top of what a backup covers there, besides the key. The folders stay put, as they may be mounts."""
    inside = [child for name in FOLDERS if (folder / name).is_dir() for child in (folder / name).iterdir()]
    return inside + [folder / name for name in FILES if os.path.lexists(folder / name)]


@contextmanager
def swapped(new: Path, old: Path) -> Iterator[None]:
    """Moves the data folder's files to `old` and those of `new` in, and moves all back if the block fails."""
    with ExitStack() as undo:
        for source, target in ((settings.HOME, old), (new, settings.HOME)):
            for path in [*kept_in(source), *source.glob(home.KEY)]:
                place = target / path.relative_to(source)
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, place)
                undo.callback(shutil.move, place, path)
        yield
        undo.pop_all()


def _inside(archive: Reader, entry: Entry) -> str:
    path = os.fsdecode(unquote_to_bytes(entry.path))
    top, *rest = path.split("/")
    if top not in (FOLDERS if rest else FILES) or {"", ".", ".."} & set(rest) or "\0" in path:
        raise archive.damaged(f"the path {entry.path!r} has no place in a data folder")
    return path


def _write(archive: Reader, member: Member, path: Path, mode: int) -> None:
    with archive.open(member) as content, path.open("xb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        os.fsync(file.fileno())
    path.chmod(mode)
