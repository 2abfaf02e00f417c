"""A transaction on MySQL or MariaDB."""

import math
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import pymysql
from pymysql.constants import CLIENT, CR, ER
from pymysql.cursors import SSCursor

from approvals.analysis.sql.tokens import split_statements
from taskagent.tools.connections.database import OWN_TABLES, Database, Field, Records, Reference, Session, table
from taskagent.tools.connections.mysql import UNDOABLE
from taskagent.tools.credentials import unseal
from taskagent.tools.errors import NoAnswer, PassingFault, ToolError

CONNECT_SECONDS = 10
GRACE_SECONDS = 2  # MySQL times only queries, so a slow change is ended by hanging up.
TIMED_OUT = (1969, 3024)  # MariaDB's code, and MySQL's
LOST = (0, CR.CR_SERVER_GONE_ERROR, CR.CR_SERVER_LOST)
PASSING = (ER.LOCK_DEADLOCK, ER.LOCK_WAIT_TIMEOUT, ER.CON_COUNT_ERROR, CR.CR_CONN_HOST_ERROR, *LOST)
# These change how quotes are read, which the analysis takes in the default way.
QUOTING_MODES = {"NO_BACKSLASH_ESCAPES", "ANSI_QUOTES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"}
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


@contextmanager
def transaction(database: Database, read_only: bool, seconds: float) -> Iterator[Session]:
    with closing(_connect(database, seconds)) as link:
        session = MySQLSession(link, link.cursor(SSCursor), time.monotonic() + seconds)
        try:
            session.begin(read_only)
            if set(OWN_TABLES) <= set(session.tables()):
                raise database.refuse_own()
            yield session
            if not read_only:
                session.last_word = "commit"
                link.commit()
        except pymysql.Error as error:
            if not read_only and session.may_have_saved(error):
                raise NoAnswer(
                    f"{database.name} may have saved some or all of the change: {_parts(error)[1]}."
                ) from None
            raise _explain(database, error, session.deadline, seconds) from None
        finally:
            session.abandon()


def _connect(database: Database, seconds: float) -> "pymysql.Connection[Any]":
    options = database.connection.options
    if missing := [key for key in ("host", "database", "user") if not options.get(key)]:
        raise ToolError(f"{database.name} needs a {missing[0]}.")
    try:
        return pymysql.connect(
            host=options["host"],
            port=int(options.get("port") or 3306),
            database=options["database"],
            user=options["user"],
            password=unseal(database.connection).get("password", "").encode(),
            charset="utf8mb4",
            client_flag=CLIENT.FOUND_ROWS,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=seconds + GRACE_SECONDS,
            write_timeout=seconds + GRACE_SECONDS,
            **_security(options.get("sslmode") or "prefer"),
        )
    except pymysql.Error as error:
        code, reason = _parts(error)
        if code in PASSING and "SSL" not in reason:
            raise PassingFault(f"{database.name} cannot be reached at {options['host']}: {reason}.") from None
        raise ToolError(f"{database.name} refused the connection: {reason}.") from None


def _security(mode: str) -> dict[str, Any]:
    if mode in ("disable", "allow", "prefer"):
        return {"ssl_disabled": mode == "disable"}
    context = ssl.create_default_context()
    context.check_hostname = mode not in ("require", "verify-ca")
    context.verify_mode = ssl.CERT_NONE if mode == "require" else ssl.CERT_REQUIRED
    return {"ssl": context}


def _explain(database: Database, error: pymysql.Error, deadline: float, seconds: float) -> ToolError:
    code, reason = _parts(error)
    if code in TIMED_OUT or (code in LOST and time.monotonic() > deadline):
        return database.timed_out(seconds)
    return (PassingFault if code in PASSING else ToolError)(f"{database.name}: {reason}")


def _parts(error: pymysql.Error) -> tuple[Any, str]:
    return error.args[0], str(error.args[-1]).rstrip(".") or "the connection was lost"


@dataclass
class MySQLSession(Session):
    link: "pymysql.Connection[Any]"
    cursor: SSCursor
    deadline: float
    last_word: str = ""  # the first word of the latest statement that was sent

    def begin(self, read_only: bool) -> None:
        """The session is made read-only, as a change of schema would end a transaction that was."""
        modes = set(self._all("SELECT @@sql_mode")[0][0].split(",")) - QUOTING_MODES
        self._all("SET SESSION sql_mode = %s", ",".join(modes))
        self._all(f"SET SESSION TRANSACTION READ {'ONLY' if read_only else 'WRITE'}")
        self._all("START TRANSACTION")

    def may_have_saved(self, error: pymysql.Error) -> bool:
        """After an error. Only the server can say that it has undone everything, since MyISAM tables undo nothing."""
        code = _parts(error)[0]
        if not self.last_word:
            return False
        if self.last_word in ("commit", "call"):  # a procedure can commit as it goes
            return code not in (ER.LOCK_DEADLOCK, ER.SP_DOES_NOT_EXIST, ER.SP_WRONG_NO_OF_ARGS, ER.PARSE_ERROR)
        if self.last_word not in UNDOABLE and code in TIMED_OUT:
            return True
        try:
            self.abandon()
            warnings = self._all("SHOW WARNINGS")
            self._all("ROLLBACK")
            return any(row[1] == ER.WARNING_NOT_COMPLETE_ROLLBACK for row in warnings + self._all("SHOW WARNINGS"))
        except pymysql.Error:
            return True

    def abandon(self) -> None:
        """PyMySQL would otherwise fetch the rest of a result that was cut short."""
        if result := getattr(self.cursor, "_result", None):
            result.unbuffered_active = False

    def execute(self, statement: str) -> dict[str, Any]:
        self.last_word = split_statements(statement, "mysql")[0].tokens[0]
        with self.stream(statement) as (names, records):
            return table(names, records) if names else {"rows_affected": self.cursor.rowcount}

    @contextmanager
    def stream(self, query: str) -> Iterator[Records]:
        self._set_limits()
        self.cursor.execute(query)
        yield [column[0] for column in self.cursor.description or []], iter(self.cursor.fetchone, None)

    def fields(self) -> list[Field]:
        return [Field(*row) for row in self._all(FIELDS)]

    def tables(self) -> list[str]:
        return [name for (name,) in self._all("SHOW TABLES")]

    def triggers(self, table: str, schema: str) -> list[str]:
        query = """
            SELECT trigger_name FROM information_schema.triggers
            WHERE event_object_table = %s AND event_object_schema = coalesce(%s, DATABASE())
        """
        return [name for (name,) in self._all(query, table, schema or None)]

    def references(self, table: str, schema: str) -> list[Reference]:
        query = """
            SELECT DISTINCT table_name, delete_rule, update_rule FROM information_schema.referential_constraints
            WHERE referenced_table_name = %s AND unique_constraint_schema = coalesce(%s, DATABASE())
        """
        return [Reference(*row) for row in self._all(query, table, schema or None)]

    def warning(self) -> str:
        if self._all("SELECT 1 FROM information_schema.user_privileges WHERE privilege_type IN ('FILE', 'SUPER')"):
            return "This user can reach the server's files or other users' rights. Give agents one with fewer rights."
        return ""

    def _all(self, query: str, *values: Any) -> list[Any]:
        self.cursor.execute(query, values or None)
        return list(self.cursor.fetchall())

    def _set_limits(self) -> None:
        if (left := self.deadline - time.monotonic()) <= 0.001:
            raise pymysql.OperationalError(TIMED_OUT[0], "")
        mariadb = "MariaDB" in self.link.get_server_info()
        limit = f"max_statement_time = {left:.3f}" if mariadb else f"max_execution_time = {int(left * 1000)}"
        self._all(f"SET SESSION {limit}, lock_wait_timeout = {math.ceil(left)}")
