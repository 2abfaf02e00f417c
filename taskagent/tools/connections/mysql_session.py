"""A transaction on MySQL or MariaDB."""

import math
import re
import socket
import ssl
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import pymysql
from pymysql.constants import CLIENT, CR, ER
from pymysql.cursors import SSCursor

from approvals.analysis.sql import split_statements
from taskagent.tools.connections.database import (
    CANCEL_SECONDS,
    OWN_TABLES,
    Database,
    Detail,
    Field,
    ForeignKey,
    Gather,
    Records,
    ServerSession,
    Session,
    table,
)
from taskagent.tools.connections.mysql import UNDOABLE
from taskagent.tools.errors import NoAnswer, ToolError, TransientError
from taskagent.tools.interruption import is_interrupted, on_interrupt, open_connection, raise_if_interrupted
from taskagent.tools.models import unseal

CONNECT_SECONDS = 10
GRACE_SECONDS = 2  # MySQL times only queries, so a slow change is ended by hanging up.
TIMED_OUT = (1969, 3024)  # MariaDB's code, and MySQL's
LOST = (0, CR.CR_SERVER_GONE_ERROR, CR.CR_SERVER_LOST)
TRANSIENT = (ER.LOCK_DEADLOCK, ER.LOCK_WAIT_TIMEOUT, ER.CON_COUNT_ERROR, CR.CR_CONN_HOST_ERROR, *LOST)
# These change how quotes are read, which the analysis takes in the default way.
QUOTING_MODES = {"NO_BACKSLASH_ESCAPES", "ANSI_QUOTES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"}
DENIED = (ER.DBACCESS_DENIED_ERROR, ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR)
WHICH_SERVER = "@@hostname, @@port, @@global.server_id"
FIELDS = """
    SELECT c.table_name, t.table_rows, c.column_name, c.column_type, c.is_nullable = 'YES',
        c.column_key = 'PRI', k.target
    FROM information_schema.columns c
    JOIN information_schema.tables t ON t.table_schema = DATABASE() AND t.table_name = c.table_name
    LEFT JOIN (
        SELECT table_name, column_name, min(concat(referenced_table_name, '.', referenced_column_name)) AS target
        FROM information_schema.key_column_usage WHERE table_schema = DATABASE() GROUP BY 1, 2
    ) k ON k.table_name = c.table_name AND k.column_name = c.column_name
    WHERE c.table_schema = DATABASE() ORDER BY c.table_name, c.ordinal_position
"""
FOREIGN_KEYS = """
    SELECT table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name,
        column_name, referenced_column_name
    FROM information_schema.key_column_usage
    WHERE {side}table_schema = coalesce(%s, DATABASE()) AND {side}table_name = %s AND referenced_column_name IS NOT NULL
    ORDER BY 1, 2, 3, ordinal_position
"""
FOREIGN_RULES = """
    SELECT delete_rule, update_rule FROM information_schema.referential_constraints
    WHERE constraint_schema = %s AND table_name = %s AND constraint_name = %s
"""
UNKNOWN_RULES = ("", "")  # MariaDB keeps them from a user who may only read the table
# An enum's values are in its column's type. These are apart because a union of them mixes collations.
DETAILS = (
    """SELECT table_name, NULL, 'comment', table_comment FROM information_schema.tables
    WHERE table_schema = DATABASE() AND table_type <> 'VIEW' AND table_name IN %s""",
    """SELECT table_name, column_name, 'comment', column_comment FROM information_schema.columns
    WHERE table_schema = DATABASE() AND table_name IN %s""",
    """SELECT table_name, column_name, 'default', nullif(column_default, 'NULL') FROM information_schema.columns
    WHERE table_schema = DATABASE() AND table_name IN %s""",
    """SELECT table_name, column_name, 'generated', IF(extra = 'auto_increment', extra, generation_expression)
    FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name IN %s""",
    """SELECT table_name, NULL, 'unique', group_concat(column_name ORDER BY seq_in_index SEPARATOR ', ')
    FROM information_schema.statistics
    WHERE table_schema = DATABASE() AND non_unique = 0 AND index_name <> 'PRIMARY' AND table_name IN %s
    GROUP BY table_name, index_name""",
    """SELECT event_object_table, NULL, 'triggers', trigger_name FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND event_object_table IN %s""",
)
MARIADB_CHECKS = """
    SELECT table_name, NULL, 'checks', check_clause FROM information_schema.check_constraints
    WHERE constraint_schema = DATABASE() AND table_name IN %s
"""
MYSQL_CHECKS = """
    SELECT t.table_name, NULL, 'checks', c.check_clause FROM information_schema.check_constraints c
    JOIN information_schema.table_constraints t USING (constraint_schema, constraint_name)
    WHERE t.table_schema = DATABASE() AND t.constraint_type = 'CHECK' AND t.table_name IN %s
"""


@contextmanager
def transaction(database: Database, read_only: bool, seconds: float) -> Iterator[Session]:
    with closing(open_connection(partial(_connect, database, seconds), pymysql.Connection.close)) as link:
        session = MySQLSession(link, link.cursor(SSCursor), time.monotonic() + seconds)
        try:
            with on_interrupt(partial(_stop_query, database, session)):
                session.begin(read_only)
                if set(OWN_TABLES) <= set(session.tables()):
                    raise database.refuse_own()
                yield session
                if read_only or session.last_word in UNDOABLE:
                    _fail_if_interrupted()  # some functions answer with a made-up value when they are killed
                if not read_only:
                    session.last_word = "commit"
                    link.commit()
        except pymysql.Error as error:
            may_have_saved = not read_only and session.may_have_saved(error)
            raise_if_interrupted(may_have_acted=may_have_saved)
            if may_have_saved:
                raise NoAnswer(
                    f"{database.name} may have saved some or all of the change: {_code_and_reason(error)[1]}."
                ) from None
            raise _explain(database, error, session.deadline, seconds) from None
        finally:
            session.abandon()


def _stop_query(database: Database, session: "MySQLSession") -> None:
    """Kills the query and keeps its connection, to learn whether it was undone. If that fails, it hangs up.

    Behind a load balancer the second connection may reach another server, where the same id is somebody else's.
    """
    with suppress(ToolError, pymysql.Error), closing(_connect(database, 0, CANCEL_SECONDS)) as other:
        cursor = other.cursor()
        cursor.execute(f"SELECT {WHICH_SERVER}")
        if cursor.fetchone() == session.server:
            cursor.execute("KILL QUERY %s", [session.link.thread_id()])  # type: ignore[no-untyped-call]
            return
    if line := getattr(session.link, "_sock", None):  # pyproject.toml bounds the version for this
        line.shutdown(socket.SHUT_RDWR)


def _fail_if_interrupted() -> None:
    """Fails as a killed query does, so that the server is asked whether the changes so far can be undone."""
    if is_interrupted():
        raise pymysql.OperationalError(ER.QUERY_INTERRUPTED, "")


def _connect(database: Database, seconds: float, connect_seconds: float = CONNECT_SECONDS) -> "pymysql.Connection[Any]":
    options = database.server_options()
    try:
        return pymysql.connect(
            host=options["host"],
            port=int(options.get("port") or 3306),
            database=options["database"],
            user=options["user"],
            password=unseal(database.connection).get("password", "").encode(),
            charset="utf8mb4",
            client_flag=CLIENT.FOUND_ROWS,
            connect_timeout=connect_seconds,
            read_timeout=seconds + GRACE_SECONDS,
            write_timeout=seconds + GRACE_SECONDS,
            **_security(options.get("sslmode") or "prefer"),
        )
    except pymysql.Error as error:
        code, reason = _code_and_reason(error)
        if code in TRANSIENT and "SSL" not in reason:
            raise TransientError(f"{database.name} cannot be reached at {options['host']}: {reason}.") from None
        raise ToolError(f"{database.name} refused the connection: {reason}.") from None


def _security(mode: str) -> dict[str, Any]:
    if mode in ("disable", "allow", "prefer"):
        return {"ssl_disabled": mode == "disable"}
    context = ssl.create_default_context()
    context.check_hostname = mode not in ("require", "verify-ca")
    context.verify_mode = ssl.CERT_NONE if mode == "require" else ssl.CERT_REQUIRED
    return {"ssl": context}


def _explain(database: Database, error: pymysql.Error, deadline: float, seconds: float) -> ToolError:
    code, reason = _code_and_reason(error)
    if code in TIMED_OUT or (code in LOST and time.monotonic() > deadline):
        return database.timed_out(seconds)
    return (TransientError if code in TRANSIENT else ToolError)(f"{database.name}: {reason}")


def is_refusal(error: pymysql.Error) -> bool:
    """Whether the server finds fault with the statement itself, and the transaction goes on."""
    return _code_and_reason(error)[0] not in (*TRANSIENT, *TIMED_OUT, ER.QUERY_INTERRUPTED)


def _code_and_reason(error: pymysql.Error) -> tuple[Any, str]:
    return error.args[0], str(error.args[-1]).rstrip(".") or "the connection was lost"


@dataclass
class MySQLSession(ServerSession):
    link: "pymysql.Connection[Any]"
    cursor: SSCursor
    deadline: float
    last_word: str = ""  # the first word of the latest statement that was sent
    server: tuple[Any, ...] = ()
    returned: int = 0  # the rows that have been read of the latest statement's result
    lock_seconds: float = math.inf  # the longest wait for a table, if that is less than the time that is left
    is_locked: bool = False

    def begin(self, read_only: bool) -> None:
        """Starts the transaction. Read-only is set on the session, since a change of schema ends a transaction."""
        [row] = self._all(f"SELECT @@sql_mode, {WHICH_SERVER}")
        modes, self.server = set(row[0].split(",")) - QUOTING_MODES, row[1:]
        self._all("SET SESSION sql_mode = %s", ",".join(modes))
        self._all(f"SET SESSION TRANSACTION READ {'ONLY' if read_only else 'WRITE'}")
        self._all("START TRANSACTION")

    def may_have_saved(self, error: pymysql.Error) -> bool:
        """Whether changes may remain after this error. MyISAM tables undo nothing, so the server is asked."""
        code = _code_and_reason(error)[0]
        if not self.last_word:
            return False
        if self.last_word in ("commit", "call"):  # a procedure can commit as it goes
            return code not in (ER.LOCK_DEADLOCK, ER.SP_DOES_NOT_EXIST, ER.SP_WRONG_NO_OF_ARGS, ER.PARSE_ERROR)
        if self.last_word not in UNDOABLE and code in (*TIMED_OUT, ER.QUERY_INTERRUPTED):
            return True
        try:
            self.abandon()
            return not self.roll_back()
        except pymysql.Error:
            return True

    def roll_back(self) -> bool:
        warnings = self._all("SHOW WARNINGS")
        self._all("ROLLBACK")
        return not any(row[1] == ER.WARNING_NOT_COMPLETE_ROLLBACK for row in warnings + self._all("SHOW WARNINGS"))

    def can_roll_back(self, table: str, schema: str) -> bool:
        query = """
            SELECT 1 FROM information_schema.tables t JOIN information_schema.engines e ON e.engine = t.engine
            WHERE t.table_name = %s AND t.table_schema = coalesce(%s, DATABASE()) AND e.transactions <> 'YES'
        """
        return not self._all(query, table, schema or None)

    def lock(self, tables: Sequence[str]) -> bool:
        """It takes a right of its own. A second lock would first let go of the tables, so there is only one."""
        if not self.is_locked:
            self.is_locked = self._is_allowed(f"LOCK TABLES {', '.join(f'{name} WRITE' for name in tables)}")
        return self.is_locked

    def may_run(self, statement: str) -> bool:
        """Whether the user has the rights for it. It is prepared, and does not run."""
        try:
            return self._is_allowed("PREPARE taskagent_rights FROM %s", statement)
        except pymysql.Error as error:
            if not is_refusal(error):
                raise
        return True  # rights are checked before anything else, such as whether the transaction may write

    def read_afresh(self, lock_seconds: int) -> None:
        self.lock_seconds = lock_seconds
        self._all("ROLLBACK")
        self._all("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")

    def allows_second_connection(self) -> bool:
        return bool(self._all("SELECT @@max_user_connections <> 1")[0][0])

    def which_server(self) -> object:
        return self.server

    def unlock(self) -> None:
        """It commits, if tables were locked."""
        self.execute("UNLOCK TABLES")
        self.is_locked = False

    def rows_written(self, result: dict[str, Any]) -> int | None:
        """An upsert or a REPLACE counts a row twice. Its message has the number of records, unless it has just one."""
        if "rows_affected" not in result:  # MariaDB's RETURNING
            return self.returned + sum(1 for _row in iter(self.cursor.fetchone, None))
        rows: int = result["rows_affected"]
        if self.last_word not in ("insert", "replace"):
            return rows
        return min(rows, next(iter(self._figures()), 1))

    def rows_changed(self) -> int:
        """Of the rows that the latest statement, an UPDATE, has matched, those that got another value."""
        figures = self._figures()
        return figures[1] if len(figures) > 1 else self.cursor.rowcount

    def abandon(self) -> None:
        """Drops the unread rest of a result. PyMySQL would fetch it all, and has no public way not to."""
        if result := getattr(self.cursor, "_result", None):  # pyproject.toml bounds the version for this
            result.unbuffered_active = False

    def execute(self, statement: str) -> dict[str, Any]:
        self.last_word = split_statements(statement, "mysql")[0].tokens[0]
        with self.stream(statement) as (names, records):
            result = table(names, records) if names else {"rows_affected": self.cursor.rowcount}
            self.returned = self.cursor.rownumber
            return result

    @contextmanager
    def stream(self, query: str) -> Iterator[Records]:
        self.set_limits()
        _fail_if_interrupted()  # a server forgets a KILL that comes between two statements
        self.cursor.execute(query)
        yield [column[0] for column in self.cursor.description or []], iter(self.cursor.fetchone, None)

    def run(self, statement: str, values: Sequence[Any] = (), gather: Gather = list) -> list[Any]:
        """Runs a statement of our own, and returns all of its rows. With values, a percent sign must be doubled."""
        self.set_limits()
        _fail_if_interrupted()
        self.cursor.execute(statement, tuple(values) or None)
        records = iter(self.cursor.fetchone, None)
        try:
            return gather(records)
        finally:
            deque(records, maxlen=0)  # the connection takes nothing else until all have come

    def fields(self) -> list[Field]:
        return [Field(*row) for row in self._all(FIELDS)]

    def details(self, tables: Sequence[str]) -> list[Detail]:
        self.set_limits()
        queries = list(DETAILS)
        if self._all("SHOW TABLES FROM information_schema LIKE 'CHECK_CONSTRAINTS'"):  # MySQL has it from 8.0.16
            queries.append(MARIADB_CHECKS if self.is_mariadb else MYSQL_CHECKS)
        return [Detail(*row) for query in queries for row in self._all(query, tuple(tables))]

    def tables(self) -> list[str]:
        return [name for (name,) in self._all("SHOW TABLES")]

    def triggers(self, table: str, schema: str) -> list[str]:
        query = """
            SELECT trigger_name FROM information_schema.triggers
            WHERE event_object_table = %s AND event_object_schema = coalesce(%s, DATABASE())
        """
        return [name for (name,) in self._all(query, table, schema or None)]

    def parents(self, table: str, schema: str) -> list[ForeignKey]:
        return self._foreign_keys(FOREIGN_KEYS.format(side=""), table, schema)

    def children(self, table: str, schema: str) -> list[ForeignKey]:
        return self._foreign_keys(FOREIGN_KEYS.format(side="referenced_"), table, schema)

    def warning(self) -> str:
        if self._all("SELECT 1 FROM information_schema.user_privileges WHERE privilege_type IN ('FILE', 'SUPER')"):
            return "This user can reach the server's files or other users' rights. Give agents one with fewer rights."
        return ""

    @property
    def is_mariadb(self) -> bool:
        return "MariaDB" in self.link.get_server_info()

    @property
    def has_returning(self) -> bool:
        """Whether an INSERT can return its rows."""
        version = re.search(r"(\d+)\.(\d+)\.\d+-MariaDB", self.link.get_server_info())
        return bool(version and (int(version[1]), int(version[2])) >= (10, 5))

    def _figures(self) -> list[int]:
        """Of the latest statement's message, in the server's language. A byte for its length may come first."""
        message = getattr(self.cursor, "_result").message or b""  # noqa: B009 (pyproject.toml bounds the version)
        return list(map(int, re.findall(rb"(?<=\D)\d+", message)))

    def _is_allowed(self, statement: str, *values: Any) -> bool:
        try:
            self.run(statement, values)
        except pymysql.Error as error:
            if _code_and_reason(error)[0] not in DENIED:
                raise
            return False
        return True

    def _foreign_keys(self, query: str, table: str, schema: str) -> list[ForeignKey]:
        """The rules are asked for key by key, since MariaDB opens every table of the server for a join."""
        keys = []
        for key, rows in groupby(self._all(query, schema or None, table), lambda row: row[:5]):
            own, other = zip(*(row[5:] for row in rows), strict=True)
            on_delete, on_update = next(iter(self._all(FOREIGN_RULES, *key[:3])), UNKNOWN_RULES)
            keys.append(ForeignKey(key[:2], own, key[3:], other, on_delete, on_update, key[1]))
        return keys

    def _all(self, query: str, *values: Any) -> list[Any]:
        self.cursor.execute(query, values or None)
        return list(self.cursor.fetchall())

    def set_limits(self) -> None:
        if (left := self.deadline - time.monotonic()) <= 0.001:
            raise pymysql.OperationalError(TIMED_OUT[0], "")
        mariadb = self.is_mariadb
        limit = f"max_statement_time = {left:.3f}" if mariadb else f"max_execution_time = {int(left * 1000)}"
        self._all(f"SET SESSION {limit}, lock_wait_timeout = {math.ceil(min(left, self.lock_seconds))}")
