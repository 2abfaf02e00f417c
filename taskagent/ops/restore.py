"""Restores a backup, all of it or nothing, and fits its rows to the time that has passed and to this data folder."""

import base64
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import mkdtemp
from time import sleep
from typing import Any
from urllib.parse import unquote_to_bytes
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import DatabaseError, connection, models
from django.db.models import F
from django.db.models.functions import Coalesce, Now

from approvals import audit
from approvals.models import Action, Revision
from approvals.proposal import Destination
from taskagent import home
from taskagent.accounts.models import Account
from taskagent.locks import long_running
from taskagent.ops import database, prepare
from taskagent.ops.archive import Entry, Manifest, Member, Reader, Table, reading
from taskagent.ops.backup import FILES, FOLDERS, back_up, dated_path
from taskagent.tasks.engine import outcomes
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.engine.lifecycle import resume
from taskagent.tasks.engine.settle import settle
from taskagent.tasks.models import Step, Task, Worker
from taskagent.tools import destinations
from taskagent.tools.models import Connection

OTHER_CLIENTS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
"""
BATCH_BYTES = 2**20
# Text, numbers and JSON need no entry: both databases take them as either gave them.
DECODERS: dict[str, Callable[[Any], Any]] = {
    "BinaryField": base64.b64decode,
    "BooleanField": bool,
    "DateField": lambda text: connection.ops.adapt_datefield_value(date.fromisoformat(text)),
    "DateTimeField": lambda text: connection.ops.adapt_datetimefield_value(_as_datetime(text)),
    "DecimalField": lambda number: Decimal(str(number)),
    "DurationField": lambda count: models.DurationField().get_db_prep_value(timedelta(microseconds=count), connection),
    "TimeField": lambda text: connection.ops.adapt_timefield_value(time.fromisoformat(text)),
    "UUIDField": lambda text: UUID(text).hex,
}
MAY_HAVE_RUN = (Action.Status.APPROVED, Action.Status.RUNNING)


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    replaced: Path | None  # the backup of what was here
    unknown_actions: int


def restore(path: Path, *, replace: bool) -> Restored:
    try:
        with reading(path) as archive, home.exclusive_use(settings.HOME), prepare.migration_lock(), long_running():
            _check_target(replace)
            _check_archive(archive)
            with _staging() as staging:
                _unpack(archive, staging / "new")
                replaced = _back_up_target()
                return Restored(archive.manifest, replaced, _install(archive, staging))
    except OSError as error:
        raise ValidationError(f"{path} was not restored: {error}") from None


def _check_target(replace: bool) -> None:
    _refuse_other_clients()
    database.refuse_foreign()
    if not replace and _has_data():
        raise ValidationError(
            f"The database or the data folder {settings.HOME} already has data. "
            "Restore into empty ones, or add --replace, which backs these up first."
        )


def _refuse_other_clients() -> None:
    """Raises if anything else is connected to PostgreSQL, since other machines hold no lock in our data folder.

    This process must have no pool, whose spare connections would be counted.
    """
    if connection.vendor == "sqlite":
        return
    for _ in range(10):  # a client that has just left stays listed for a moment
        with connection.cursor() as cursor:
            cursor.execute(OTHER_CLIENTS)
            if not cursor.fetchone()[0]:
                return
        sleep(0.2)
    raise ValidationError("The database is in use. Stop every server, worker and other client of it first.")


def _has_data() -> bool:
    """Whether there is anything to lose. The tables and shipped rules that a first start makes do not count."""
    return (
        bool(_movable_paths(settings.HOME) or database.unknown(database.applied()))
        or _has_rows(Account)
        or _has_rows(Connection)
    )


def _has_rows(model: type[Account | Connection]) -> bool:
    return model._meta.db_table in connection.introspection.table_names() and model._default_manager.exists()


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


def _key(archive: Reader) -> str:
    with archive.open(archive.manifest.key) as content:
        return content.read(2**16).decode(errors="replace")


@contextmanager
def _staging() -> Iterator[Path]:
    folder = Path(mkdtemp(dir=settings.HOME, prefix=".restore-"))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _unpack(archive: Reader, target: Path) -> None:
    target.mkdir()
    _write(archive, archive.manifest.key, target / home.KEY, 0o600)
    for entry in archive.manifest.entries:
        path = target / _checked_path(archive, entry)
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.content:
            _write(archive, entry.content, path, entry.mode)
            os.utime(path, (entry.modified, entry.modified))
        else:
            path.mkdir(entry.mode | 0o700, exist_ok=True)


def _checked_path(archive: Reader, entry: Entry) -> str:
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


def _back_up_target() -> Path | None:
    if not _has_data():
        return None
    back_up(path := dated_path("before-restore"))
    return path


def _install(archive: Reader, staging: Path) -> int:
    """Replaces the database and the files, and returns how many actions became unknown.

    The files move last, just before the commit, and move back if it fails.
    """
    settings.SECRET_KEY = _key(archive)
    with ExitStack() as files, database.all_or_nothing():
        database.rebuild(archive.manifest.migrations)
        _load_tables(archive)
        database.catch_up()
        prepare.upgrade()
        _forget_workers()
        _repoint_connections(Path(archive.manifest.workspace))
        _flag_unfinished_tasks()
        unknown_actions = _mark_writes_unknown(archive.manifest.taken_at)
        taken_at = archive.manifest.taken_at.isoformat()
        audit.append(None, "backup.restored", archive.path.name, taken_at=taken_at, unknown_actions=unknown_actions)
        files.enter_context(home.marked_unfinished(settings.HOME))
        files.enter_context(_swapped(staging / "new", staging / "old"))
    return unknown_actions


def _load_tables(archive: Reader) -> None:
    """Inserts the rows into either kind of database. No model's code runs, so every value stays as it was.

    Foreign keys are checked last, so the tables' order does not matter.
    """
    tables, expected = archive.manifest.tables, database.models_at(archive.manifest.migrations)
    if odd := tables.keys() ^ expected.keys():
        raise archive.damaged(f"the table {min(odd)!r} does not match its migrations")
    for name, model in expected.items():
        try:
            _load_table(archive, model, tables[name])
        except (ValueError, TypeError, ArithmeticError, RecursionError):
            raise archive.damaged(f"the rows of {name} cannot be read") from None
        except DatabaseError as error:
            cause = str(error).partition("\n")[0]  # the other lines quote the row
            raise ValidationError(f"The database refuses a row of {name} in {archive.path}: {cause}.") from None
    connection.check_constraints()  # PostgreSQL alters no table that has checks outstanding


def _load_table(archive: Reader, model: type[models.Model], table: Table) -> None:
    name, quote = model._meta.db_table, connection.ops.quote_name
    fields = {str(field.column): field for field in model._meta.local_concrete_fields}
    if fields.keys() != set(table.columns):
        raise archive.damaged(f"the columns of {name} do not match its migrations")
    decoders = {column: _decoder(field) for column, field in fields.items() if not field.generated}
    insert = (
        f"INSERT INTO {quote(name)} ({', '.join(map(quote, decoders))}) VALUES ({', '.join(['%s'] * len(decoders))})"
    )
    with connection.cursor() as cursor:
        for batch in _batches(archive, table):
            cursor.executemany(insert, [[decode(row[column]) for column, decode in decoders.items()] for row in batch])
    if model._base_manager.count() != table.rows:
        raise archive.damaged(f"{name} should have {table.rows:,} rows")
    if table.last_id and model._meta.auto_field:
        _continue_ids(name, str(model._meta.auto_field.column), table.last_id)


def _batches(archive: Reader, table: Table) -> Iterator[list[dict[str, Any]]]:
    with archive.open(table.content) as content:
        while lines := content.readlines(BATCH_BYTES):
            yield [dict(zip(table.columns, json.loads(line), strict=True)) for line in lines]


def _decoder(field: "models.Field[Any, Any]") -> Callable[[Any], Any]:
    if isinstance(field, models.ForeignKey):
        return _decoder(field.target_field)
    decode = DECODERS.get(field.get_internal_type())
    return lambda value: decode(value) if decode and value is not None else value


def _as_datetime(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _continue_ids(table: str, column: str, last_id: int) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last_id])
        else:
            arguments = (connection.ops.quote_name(table), column, last_id)
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", arguments)


def _forget_workers() -> None:
    Worker.objects.all().delete()
    Task.objects.exclude(lease_until=None).update(lease_until=None, epoch=F("epoch") + 1)


def _repoint_connections(old: Path) -> None:
    """Points SQL connections to files in the old workspace at the same files in this one."""
    for sql in Connection.objects.filter(kind=Connection.Kind.SQL):
        if (path := Path(sql.options.get("path") or "")).is_relative_to(old):
            before = destinations.of_connection(sql)
            sql.options |= {"path": str(settings.WORKSPACE / path.relative_to(old))}
            Connection.objects.filter(pk=sql.pk).update(options=sql.options)
            _repoint_records(before, destinations.of_connection(sql))


def _repoint_records(before: Destination, after: Destination) -> None:
    """An undo goes only where its call went, so the calls that can be undone move with their file."""
    recorded = Revision.objects.filter(action__step__kept__is_dropped=False).values_list("pk", "destination")
    for pk in [pk for pk, destination in recorded if destination == before.as_json() and before != after]:
        Revision.objects.filter(pk=pk).update(destination=after.as_json())


def _flag_unfinished_tasks() -> None:
    """Makes every write of an unfinished task ask, since the task may repeat what it did after the backup.

    An outside agent keeps its own state, so it repeats nothing.
    """
    Task.objects.filter(ended_at=None).exclude(driver__in=Task.OUTSIDE_DRIVERS).update(is_restored=True)


def _mark_writes_unknown(taken_at: datetime) -> int:
    """Marks each write that was free to run as unknown, for a person to settle. Returns how many."""
    cause = f"It may have run after the backup of {taken_at:%Y-%m-%d %H:%M} UTC, which has been restored."
    steps = Step.objects.filter(action__status__in=MAY_HAVE_RUN).with_actions()
    doubtful = [step for step in steps if not step.action.is_repeatable]
    for step in doubtful:
        _mark_unknown(step, cause)
    return len(doubtful)


def _mark_unknown(step: Step, cause: str) -> None:
    with changing(step.task_id) as task:
        # Not through the gate: a rule that denies the call now says nothing of whether it ran.
        action = Action.objects.filter(pk=step.action_id)
        action.update(status=Action.Status.RUNNING, started_at=Coalesce("started_at", Now()))
        settle(task, task.step(step.pk), outcomes.Lost(cause))
        resume(task)


@contextmanager
def _swapped(new: Path, old: Path) -> Iterator[None]:
    """Moves the data folder's files to `old` and those of `new` in, and moves all back if the block fails."""
    with ExitStack() as undo:
        for source, target in ((settings.HOME, old), (new, settings.HOME)):
            for path in [*_movable_paths(source), *source.glob(home.KEY)]:
                place = target / path.relative_to(source)
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, place)
                undo.callback(shutil.move, place, path)
        yield
        undo.pop_all()


def _movable_paths(folder: Path) -> list[Path]:
    """The paths to move in order to swap a data folder. Not the folders in FOLDERS themselves, which may be mounts."""
    inside = [child for name in FOLDERS if (folder / name).is_dir() for child in (folder / name).iterdir()]
    return inside + [folder / name for name in FILES if os.path.lexists(folder / name)]
