"""Takes a backup, whether or not the server is running."""

from importlib.metadata import version
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone

from taskagent.upkeep import schema
from taskagent.upkeep.archive import Writer, reading, writing
from taskagent.upkeep.dump import dump_table, snapshot
from taskagent.upkeep.manifest import FORMAT, Manifest
from taskagent.upkeep.pack import Packer

UPGRADES_KEPT = 3


def back_up(path: Path) -> Manifest:
    try:
        _check_destination(path)
        with writing(path) as archive:
            manifest = _fill(archive)
            archive.finish(manifest)
    except OSError as error:
        raise ValidationError(f"The backup to {path} failed: {error}") from None
    return manifest


def back_up_before_upgrade() -> Path:
    back_up(path := dated_path("before-upgrade"))
    for older in sorted(set(path.parent.glob("before-upgrade-*.zip")) - {path}, reverse=True)[UPGRADES_KEPT - 1 :]:
        older.unlink()
    return path


def dated_path(occasion: str, folder: Path | None = None) -> Path:
    if folder is None:
        folder = settings.HOME / "backups"
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder / f"{occasion}-{timezone.now():%Y%m%d-%H%M%S-%f}.zip"


def _check_destination(path: Path) -> None:
    if path.resolve().is_relative_to(settings.WORKSPACE.resolve()):
        raise ValidationError("A backup holds the secret key, so it cannot go in the workspace, which agents read.")
    if not path.parent.is_dir():
        raise ValidationError(f"There is no folder {path.parent}.")
    if path.exists() and not _is_backup(path):
        raise ValidationError(f"{path} exists, and is not a backup that this one may replace. Choose another name.")


def _is_backup(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with reading(path):
            return True
    except ValidationError:
        return False


def _fill(archive: Writer) -> Manifest:
    with snapshot():
        taken_at, migrations = timezone.now(), sorted(schema.applied())
        tables = {table: dump_table(archive, table) for table in schema.own_tables()}
    packer = Packer(archive)
    packer.pack()
    return Manifest(
        product="taskagent",
        format=FORMAT,
        release=version("django-taskagent"),
        taken_at=taken_at,
        workspace=str(settings.WORKSPACE),
        migrations=migrations,
        tables=tables,
        entries=packer.entries,
        key=archive.add("secret.key", [settings.SECRET_KEY.encode()]),
        left_out=packer.left_out,
    )
