"""The database's rows, as they are stored. No model is involved, so this works at any migration."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import connection, transaction

from taskagent.upkeep.archive import Writer
from taskagent.upkeep.manifest import Table

BYTEA = 17  # PostgreSQL's number for the type


@contextmanager
def snapshot() -> Iterator[None]:
    """Every query within sees the same moment, and no writer waits for it."""
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")  # atomic() would take the write lock
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def dump_table(archive: Writer, table: str) -> Table:
    rows = 0

    def lines() -> Iterator[bytes]:
        nonlocal rows
        has_blobs = any(column[1] == BYTEA for column in cursor.description)
        while batch := cursor.fetchmany(1 if has_blobs or connection.vendor == "sqlite" else 200):
            rows += len(batch)
            yield "".join(_encode(row) + "\n" for row in batch).encode()

    with connection.chunked_cursor() as cursor:
        cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
        columns = [column[0] for column in cursor.description]
        content = archive.add(f"database/{table}.jsonl", lines())
    return Table(columns=columns, rows=rows, last_id=_last_id(table), content=content)


def _last_id(table: str) -> int | None:
    """It may be above every row's, and a deleted row's id must not come to mean another."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        elif sequences := connection.introspection.get_sequences(cursor, table):
            cursor.execute(f"SELECT last_value FROM {connection.ops.quote_name(sequences[0]['name'])}")
        else:
            return None
        return cursor.fetchone()[0] or None


def _plain(value: Any) -> Any:
    match value:
        case bytes():
            return base64.b64encode(value).decode()
        case timedelta():
            return value // timedelta(microseconds=1)
    return str(value)


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode
