"""The shared folder on disk. Names come from `folder.clean_name`, and start with `workspace/`.

Each part of a name is opened relative to the one before and no link is followed. Checking a path and then opening it
would let a shell command swap a folder for a link in between.
"""

import errno
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from taskagent.tools.errors import LocalError, ToolError


class Missing(LocalError):
    pass


class Obstructed(ToolError):
    """A link or a file stands where the name has a folder."""


def read(name: str, limit: int) -> bytes:
    with open_parent(name) as (folder, leaf):
        _status(name, folder, leaf)
        with os.fdopen(os.open(leaf, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            content = file.read(limit + 1)
    if len(content) > limit:
        raise ToolError(f"{name} is larger than {limit // 2**20} MB, the limit for one file.")
    return content


def write(name: str, content: bytes) -> None:
    """Replaces the file in one step, so that a crash leaves the old content or the new."""
    with open_parent(name, create=True) as (folder, leaf):
        mode, draft = None, f".{uuid.uuid4().hex}.draft"
        with suppress(FileNotFoundError):
            mode = _status(name, folder, leaf).st_mode & 0o777
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder), "wb") as file:
                if mode is not None:
                    os.fchmod(file.fileno(), mode)
                file.write(content)
            os.replace(draft, leaf, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def delete(name: str) -> None:
    with open_parent(name) as (folder, leaf):
        _status(name, folder, leaf)
        os.unlink(leaf, dir_fd=folder)


def exists(name: str) -> bool:
    with suppress(Missing), open_parent(name) as (folder, leaf):
        _status(name, folder, leaf)
        return True
    return False


def directory(name: str) -> Path:
    """The path of a shared folder, for a program that needs one."""
    try:
        with open_parent(f"{name}/"):
            return Path(settings.WORKSPACE, *name.split("/")[1:])
    except Missing:
        raise Missing(f"There is no folder named {name}.") from None


def sizes() -> Iterator[tuple[str, int]]:
    for path, size in regular_files(settings.WORKSPACE):
        yield f"workspace/{path}", size


def regular_files(root: Path) -> Iterator[tuple[Path, int]]:
    """Each file's path below the root, and its size. Links are left out."""
    for parent, folders, files in os.walk(root):
        folders.sort()
        for path in (Path(parent, file) for file in sorted(files)):
            with suppress(FileNotFoundError):
                if stat.S_ISREG((status := path.lstat()).st_mode):
                    yield path.relative_to(root), status.st_size


def _status(name: str, folder: int, leaf: str) -> os.stat_result:
    status = os.stat(leaf, dir_fd=folder, follow_symlinks=False)
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{name} is a folder, a link or a device, not a plain file.")
    return status


@contextmanager
def open_parent(name: str, create: bool = False) -> Iterator[tuple[int, str]]:
    """Opens the folder that holds the file, following no link. Yields its descriptor and the file's own name."""
    _, *parents, leaf = name.split("/")
    settings.WORKSPACE.mkdir(exist_ok=True)
    folder = os.open(settings.WORKSPACE, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in parents:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            outer, folder = folder, os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(outer)
        yield folder, leaf
    except FileNotFoundError:
        raise Missing(f"There is no file named {name}.") from None
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            raise Obstructed(f"{name} leads through a link or a file, not through plain folders.") from None
        raise ToolError(f"{name} cannot be used: {error.strerror}.") from None
    finally:
        os.close(folder)
