"""Puts a backup's rows into either kind of database. No model's own code runs, so every value stays as it was."""

import base64
import json
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import DatabaseError, connection, models

from taskagent.upkeep import schema
from taskagent.upkeep.archive import Reader
from taskagent.upkeep.manifest import Table

BATCH_BYTES = 2**20


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


# Text, numbers and JSON need no entry: both databases take them as either gave them.
DECODERS: dict[str, Callable[[Any], Any]] = {
    "BinaryField": base64.b64decode,
    "BooleanField": bool,
    "DateField": lambda text: connection.ops.adapt_datefield_value(date.fromisoformat(text)),
    "DateTimeField": lambda text: connection.ops.adapt_datetimefield_value(_moment(text)),
    "DecimalField": lambda number: Decimal(str(number)),
    "DurationField": lambda count: models.DurationField().get_db_prep_value(timedelta(microseconds=count), connection),
    "TimeField": lambda text: connection.ops.adapt_timefield_value(time.fromisoformat(text)),
    "UUIDField": lambda text: UUID(text).hex,
}


def load_tables(archive: Reader) -> None:
    """Runs in a transaction, where foreign keys are checked last, so the tables' order does not matter."""
    tables, expected = archive.manifest.tables, schema.models_at(archive.manifest.migrations)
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
        cursor.execute(f"DELETE FROM {quote(name)}")  # what its migrations seeded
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


def _continue_ids(table: str, column: str, last_id: int) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last_id])
        else:
            arguments = (connection.ops.quote_name(table), column, last_id)
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", arguments)
