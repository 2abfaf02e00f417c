"""Which folder is the project, and which git repository it belongs to. It reads git's files, and runs nothing."""

from __future__ import annotations

import os
from pathlib import Path


def project_folder(shell: str) -> str:
    """The folder in which the session began, or the same folder in the worktree that Claude has moved to."""
    began = os.environ.get("CLAUDE_PROJECT_DIR", "")
    if not Path(began).is_absolute():
        return shell
    project, place = real(began), real(shell)
    if place.is_relative_to(project):
        return os.path.normpath(began)
    own, other = _checkout(project), _checkout(place)
    if own and other and own != other and _main_checkout(other) == (_main_checkout(own) or own):
        moved = other / project.relative_to(own)
        if real(moved) == moved:  # on another branch it may be a link to anywhere
            return str(moved)
    return os.path.normpath(began)


def repository(folder: str) -> Path:
    """The main checkout of the folder's repository, or outside git the folder itself."""
    checkout = _checkout(real(folder))
    return (_main_checkout(checkout) or checkout) if checkout else real(folder)


def real(path: str | Path) -> Path:
    """Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def _checkout(folder: Path) -> Path | None:
    return next((one for one in (folder, *folder.parents) if os.path.lexists(one / ".git")), None)


def _main_checkout(worktree: Path) -> Path | None:
    """The checkout that lists this one as its worktree. Any folder can claim to be one, so both must agree."""
    try:
        entry = real(worktree / _line(worktree / ".git").removeprefix("gitdir: "))
        is_listed = real(entry / _line(entry / "gitdir")) == worktree / ".git"
    except (OSError, ValueError):
        return None
    return entry.parents[2] if is_listed and entry.parts[-3:-1] == (".git", "worktrees") else None


def _line(file: Path) -> str:
    if not file.is_file():  # reading a pipe would hang
        raise FileNotFoundError(file)
    with file.open("rb") as stream:
        return os.fsdecode(stream.readline(5000)).strip()
