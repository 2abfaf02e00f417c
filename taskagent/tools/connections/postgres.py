"""The PostgreSQL driver."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg
from psycopg import errors, sql

from approvals.analysis.sql import split_statements
from taskagent.tools.connections.database import (
    CANCEL_SECONDS,
    OWN_TABLES,
    Database,
    Detail,
    Field,
    ForeignKey,
    Records,
    ServerSession,
    Session,
    table,
)
from taskagent.tools.errors import NoAnswer, ToolError, TransientError
from taskagent.tools.interruption import hanging_up_on_interrupt, on_interrupt, open_connection, raise_if_interrupted
from taskagent.tools.models import unseal

CONNECT_SECONDS = 10
TRANSIENT = (errors.DeadlockDetected, errors.SerializationFailure, errors.LockNotAvailable)
# SQLSTATEs that do not show a rollback: a pooler's lost connection, "completion unknown", a shutdown, a fault inside.
INCONCLUSIVE = ("08", "40003", "57P", "58", "XX")
# libpq gives no code for a failure to connect, only words.
REFUSED = re.compile(r"authentication|password|does not exist|pg_hba|permission denied|not permitted|SSL|invalid")
ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
TABLES_NAMED = "SELECT DISTINCT relname FROM pg_class WHERE relname = ANY(%s)"
# A partition's rows count for the tables above it too.
CHANGED = """
    SELECT lower(c.relname), sum(n_tup_ins + n_tup_upd + n_tup_del)::bigint
    FROM pg_stat_xact_user_tables s,
        LATERAL (SELECT s.relid UNION SELECT above.relid::oid FROM pg_partition_ancestors(s.relid) above) line (oid)
        JOIN pg_class c ON c.oid = line.oid
    WHERE n_tup_ins + n_tup_upd + n_tup_del > 0 GROUP BY 1
"""
FIELDS = """
    SELECT c.oid::regclass::text, CASE WHEN c.reltuples >= 0 THEN c.reltuples::bigint END,
        a.attname, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull,
        EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND a.attnum = ANY(conkey)),
        (
            SELECT min(confrelid::regclass::text || '.' || target.attname)
            FROM pg_constraint JOIN pg_attribute target
                ON target.attrelid = confrelid AND target.attnum = confkey[array_position(conkey, a.attnum)]
            WHERE conrelid = c.oid AND contype = 'f'
        )
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
        AND n.nspname !~ '^(pg_|information_schema$)'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY 1, a.attnum
"""
# A key on a partitioned table has a copy for each partition, which is left out unless it is the table in question.
FOREIGN_KEYS = """
    SELECT cs.nspname, c.relname, ARRAY(
        SELECT attname::text FROM unnest(conkey) WITH ORDINALITY u (number, place)
        JOIN pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY place
    ), ps.nspname, p.relname, ARRAY(
        SELECT attname::text FROM unnest(confkey) WITH ORDINALITY u (number, place)
        JOIN pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY place
    ), confdeltype, confupdtype, conrelid::regclass::text
    FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace cs ON cs.oid = c.relnamespace
        JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace ps ON ps.oid = p.relnamespace
    WHERE contype = 'f' AND (
        {side} = to_regclass(%(table)s)
            AND NOT EXISTS (SELECT FROM pg_constraint above WHERE above.oid = k.conparentid AND above.{side} = k.{side})
        OR conparentid = 0 AND {side} IN (SELECT relid FROM pg_partition_tree(to_regclass(%(table)s)))
    )
    ORDER BY c.relname, conname
"""
DETAILS = """
    WITH RECURSIVE t AS (
        SELECT oid, oid::regclass::text AS name FROM pg_class WHERE oid = ANY(%s::text[]::regclass[])
    ), a AS (
        SELECT t.name, attrelid, attnum, attname::text, atttypid, attgenerated, attidentity
        FROM t JOIN pg_attribute ON attrelid = t.oid WHERE attnum > 0 AND NOT attisdropped
    ), types AS (  -- each column's type, and those behind a domain or an array
        SELECT name, attname, atttypid AS type FROM a
        UNION SELECT name, attname, CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END
        FROM types JOIN pg_type ON pg_type.oid = type
    )
    SELECT name, NULL, 'comment', obj_description(oid, 'pg_class'), 0::real FROM t
    UNION ALL SELECT name, attname, 'comment', col_description(attrelid, attnum), 0 FROM a
    UNION ALL SELECT name, attname, 'generated', 'identity', 0 FROM a WHERE attidentity <> ''
    UNION ALL SELECT name, attname, CASE WHEN attgenerated = '' THEN 'default' ELSE 'generated' END,
        pg_get_expr(adbin, adrelid, true), 0
    FROM a JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    UNION ALL SELECT name, attname, 'values', enumlabel::text, enumsortorder FROM types JOIN pg_enum ON enumtypid = type
    UNION ALL SELECT name, attname, 'domain', concat_ws(' ',
        format_type(typbasetype, typtypmod), CASE WHEN typnotnull THEN 'NOT NULL' END, 'DEFAULT ' || typdefault,
        (
            SELECT string_agg(pg_get_constraintdef(oid, true), ' ') FROM pg_constraint
            WHERE contypid = type AND contype = 'c'
        )
    ), 0 FROM types JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd'
    UNION ALL SELECT name, NULL, 'checks',
        CASE WHEN contype = 'c' THEN pg_get_expr(conbin, conrelid, true) ELSE pg_get_constraintdef(c.oid, true) END, 0
    FROM t JOIN pg_constraint c ON conrelid = t.oid WHERE contype IN ('c', 'x')
    UNION ALL SELECT name, NULL, 'unique', concat_ws(' WHERE ',
        (
            SELECT string_agg(pg_get_indexdef(indexrelid, n, true), ', ' ORDER BY n)
            FROM generate_series(1, indnkeyatts) n
        ),
        pg_get_expr(indpred, indrelid, true)
    ), 0 FROM t JOIN pg_index ON indrelid = t.oid WHERE indisunique AND NOT indisprimary
    UNION ALL SELECT name, NULL, 'triggers', tgname::text, 0
    FROM t JOIN pg_trigger ON tgrelid = t.oid WHERE NOT tgisinternal AND tgenabled <> 'D'
    ORDER BY 5, 4
"""


class PostgreSQL(Database):
    label = "PostgreSQL"
    dialect = "postgres"
    outside_statements = frozenset({"copy", "load"})
    outside_functions = frozenset(
        {"pg_read_file", "pg_read_binary_file", "pg_ls_dir", "pg_stat_file", "lo_import", "lo_export"}
        | {"dblink", "dblink_connect", "dblink_connect_u", "dblink_exec"}
    )

    @contextmanager
    def transaction(self, *, read_only: bool, seconds: float) -> Iterator[Session]:
        with closing(open_connection(self._connect, psycopg.Connection.close)) as link:
            link.read_only = read_only
            committing, cancel = False, partial(link.cancel_safe, timeout=CANCEL_SECONDS)
            try:
                with hanging_up_on_interrupt(link.fileno()), on_interrupt(cancel):
                    # Being first, this query also stops a later one from making the transaction writable.
                    if link.execute(TABLES_NAMED, [OWN_TABLES]).rowcount == len(OWN_TABLES):
                        raise self.refuse_own()
                    yield PostgreSQLSession(link, time.monotonic() + seconds)
                    if not read_only:
                        raise_if_interrupted()
                        committing = True
                        link.commit()
            except psycopg.Error as error:
                raise_if_interrupted(may_have_acted=committing)
                if committing and (link.broken or not error.sqlstate or error.sqlstate.startswith(INCONCLUSIVE)):
                    raise NoAnswer(f"{self.name} did not say whether it saved the change.") from None
                if link.broken:
                    raise TransientError(f"The connection to {self.name} was lost, and nothing was changed.") from None
                raise self._explain(error, seconds) from None

    def _connect(self) -> psycopg.Connection[Any]:
        options = self.server_options()
        try:
            return psycopg.connect(
                host=options["host"],
                port=options.get("port") or 5432,
                dbname=options["database"],
                user=options["user"],
                password=unseal(self.connection).get("password", ""),
                sslmode=options.get("sslmode") or "prefer",
                application_name="taskagent",
                client_encoding="utf8",
                connect_timeout=CONNECT_SECONDS,
                keepalives_idle=10,
                keepalives_interval=5,
                keepalives_count=3,
            )
        except psycopg.Error as error:
            reason = " ".join(str(error).splitlines()[0].rpartition("failed: ")[2].removeprefix("FATAL:").split())
            if REFUSED.search(reason):
                raise ToolError(f"{self.name} refused the connection: {reason}.") from None
            raise TransientError(f"{self.name} cannot be reached at {options['host']}: {reason}.") from None

    def _explain(self, error: psycopg.Error, seconds: float) -> ToolError:
        if isinstance(error, errors.QueryCanceled):
            return self.timed_out(seconds)
        # The detail of these is the whole row, credentials included, which the agent may have no right to read.
        detail = "" if isinstance(error, errors.NotNullViolation | errors.CheckViolation) else error.diag.message_detail
        parts = [error.diag.message_primary or str(error), detail, error.diag.message_hint]
        message = f"{self.name}: {'. '.join(part.rstrip('.') for part in parts if part)}"
        return TransientError(message) if isinstance(error, TRANSIENT) else ToolError(message)


@dataclass
class PostgreSQLSession(ServerSession):
    link: psycopg.Connection[Any]
    deadline: float

    def execute(self, statement: str) -> dict[str, Any]:
        """Runs a statement over the extended protocol, where the server refuses a hidden second statement."""
        self.set_limits()
        first = split_statements(statement, "postgres")[0].tokens[0]
        if self.link.read_only and first in ("select", "with", "values", "table", "("):
            with self.stream(statement) as records:
                return table(*records)
        cursor = self.link.execute(statement, prepare=True)
        result = table([column.name for column in cursor.description], cursor) if cursor.description else {}
        changed = (cursor.statusmessage or "").startswith(("INSERT", "UPDATE", "DELETE", "MERGE"))
        return result | {"rows_affected": max(cursor.rowcount, 0)} if changed or not result else result

    @contextmanager
    def stream(self, query: str) -> Iterator[Records]:
        """Streams rows from a cursor on the server, so that a huge result costs only what is read of it."""
        self.set_limits()
        with self.link.cursor("result") as cursor:
            cursor.execute(query)
            yield [column.name for column in cursor.description or []], self._rows(cursor)

    def fields(self) -> list[Field]:
        self.set_limits()
        return [Field(*row) for row in self.link.execute(FIELDS)]

    def details(self, tables: Sequence[str]) -> list[Detail]:
        self.set_limits()
        return [Detail(*row[:4]) for row in self.link.execute(DETAILS, [list(tables)])]

    def tables(self) -> list[str]:
        query = """
            SELECT table_name FROM information_schema.tables
            WHERE table_schema NOT IN ('pg_catalog', 'information_schema')
        """
        return [name for (name,) in self.link.execute(query)]

    def triggers(self, table: str, schema: str) -> list[str]:
        query = "SELECT tgname FROM pg_trigger WHERE tgrelid = to_regclass(%s) AND NOT tgisinternal"
        return [name for (name,) in self.link.execute(query, [_qualified(table, schema)])]

    def parents(self, table: str, schema: str) -> list[ForeignKey]:
        return self._foreign_keys("conrelid", table, schema)

    def children(self, table: str, schema: str) -> list[ForeignKey]:
        return self._foreign_keys("confrelid", table, schema)

    def rows_changed_by_table(self) -> dict[str, int]:
        return dict(self.link.execute(CHANGED).fetchall())

    def lock(self, tables: Sequence[str]) -> bool:
        for name in tables:
            self.set_limits()
            self.link.execute(f"LOCK TABLE {name} IN ACCESS EXCLUSIVE MODE", prepare=True)
        return True

    def roll_back(self) -> bool:
        self.link.rollback()
        return True

    def read_afresh(self, lock_seconds: int) -> None:
        self.link.rollback()
        self.link.execute(f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{lock_seconds}s'")

    def allows_second_connection(self) -> bool:
        query = """
            SELECT FROM pg_roles, pg_database WHERE rolname = session_user AND datname = current_database()
                AND (rolsuper OR 1 NOT IN (rolconnlimit, datconnlimit))
        """
        return self.link.execute(query).rowcount > 0

    def which_server(self) -> object:
        return self.link.execute("SELECT extract(epoch FROM pg_postmaster_start_time())").fetchone()

    def warning(self) -> str:
        if self.link.info.parameter_status("is_superuser") == "on":
            return "This user is a superuser, who can reach the server's files. Give agents one with fewer rights."
        return ""

    def _foreign_keys(self, side: str, table: str, schema: str) -> list[ForeignKey]:
        rows = self.link.execute(FOREIGN_KEYS.format(side=side), {"table": _qualified(table, schema)})
        return [
            ForeignKey(row[:2], tuple(row[2]), row[3:5], tuple(row[5]), ACTIONS[row[6]], ACTIONS[row[7]], row[8])
            for row in rows
        ]

    def _rows(self, cursor: psycopg.ServerCursor[Any]) -> Iterator[Any]:
        while batch := cursor.fetchmany(200):
            yield from batch
            self.set_limits()

    def set_limits(self) -> None:
        """Gives the next statement the time that is left, and reads backslashes in strings as the analysis did."""
        if (left := int((self.deadline - time.monotonic()) * 1000)) <= 0:
            raise errors.QueryCanceled
        self.link.execute(f"SET LOCAL statement_timeout = {left}; SET LOCAL standard_conforming_strings = on")
        raise_if_interrupted()  # a server forgets a cancellation that comes between two statements


def _qualified(table: str, schema: str) -> str:
    return sql.Identifier(*filter(None, [schema, table])).as_string()
