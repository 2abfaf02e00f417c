"""Restores a backup: all of it, or nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from django.conf import settings
from django.core.exceptions import ValidationError

from approvals import audit
from taskagent import home, prepare
from taskagent.upkeep import reconcile, schema, vacancy
from taskagent.upkeep.archive import Reader, reading
from taskagent.upkeep.backup import back_up, dated_path
from taskagent.upkeep.load import load_tables
from taskagent.upkeep.manifest import Manifest
from taskagent.upkeep.unpack import swapped, unpack


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    replaced: Path | None  # the backup of what was here
    unknown_actions: int


def restore(path: Path, *, replace: bool) -> Restored:
    try:
        with reading(path) as archive, home.vacated(settings.HOME), prepare.alone():
            _check_target(replace)
            _check_archive(archive)
            with _staging() as staging:
                unpack(archive, staging / "new")
                replaced = _back_up_target()
                return Restored(archive.manifest, replaced, _install(archive, staging))
    except OSError as error:
        raise ValidationError(f"{path} was not restored: {error}") from None


def _check_target(replace: bool) -> None:
    vacancy.refuse_other_clients()
    schema.refuse_foreign()
    if not replace and vacancy.has_data():
        raise ValidationError(
            f"The database or the data folder {settings.HOME} already has data. "
            "Restore into empty ones, or add --replace, which backs these up first."
        )


def _check_archive(archive: Reader) -> None:
    needed = sum(member.size for member in archive.manifest.files)
    if needed > shutil.disk_usage(settings.HOME).free:
        raise ValidationError(f"{archive.path} needs {needed // 2**20:,} MB, more than is free in {settings.HOME}.")
    archive.verify()
    _check_key(archive)


def _check_key(archive: Reader) -> None:
    key, given = _key(archive), os.environ.get("TASKAGENT_SECRET_KEY", "")
    if not given and key != key.strip():
        raise ValidationError("The backup's key starts or ends with white space. Set TASKAGENT_SECRET_KEY as it was.")
    if given not in ("", key):
        raise ValidationError(
            f"TASKAGENT_SECRET_KEY is not the key in {archive.path}, so its credentials could not be read. "
            "Unset it and restore again, which puts the backup's key in the data folder."
        )


def _back_up_target() -> Path | None:
    if not vacancy.has_data():
        return None
    back_up(path := dated_path("before-restore"))
    return path


@contextmanager
def _staging() -> Iterator[Path]:
    folder = Path(mkdtemp(dir=settings.HOME, prefix=".restore-"))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _install(archive: Reader, staging: Path) -> int:
    """The files move last, just before the commit, and move back if it fails."""
    settings.SECRET_KEY = _key(archive)
    with ExitStack() as files, schema.all_or_nothing():
        schema.rebuild(archive.manifest.migrations)
        load_tables(archive)
        schema.catch_up()
        prepare.upgrade()
        reconcile.forget_workers()
        reconcile.follow_workspace(Path(archive.manifest.workspace))
        reconcile.doubt_unfinished_tasks()
        unknown_actions = reconcile.doubt_started_actions(archive.manifest.taken_at)
        taken_at = archive.manifest.taken_at.isoformat()
        audit.append(None, "backup.restored", archive.path.name, taken_at=taken_at, unknown_actions=unknown_actions)
        files.enter_context(home.marked_unfinished(settings.HOME))
        files.enter_context(swapped(staging / "new", staging / "old"))
    return unknown_actions


def _key(archive: Reader) -> str:
    with archive.open(archive.manifest.key) as content:
        return content.read(2**16).decode(errors="replace")
