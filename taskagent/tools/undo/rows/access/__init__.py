"""Reads and writes rows exactly, on each kind of database."""

from taskagent.tools.connections.database import Database, Session
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.access.postgres import PostgreSQLAccess
from taskagent.tools.undo.rows.access.sqlite import SQLiteAccess


def access_to(database: Database, session: Session) -> Access:
    if database.dialect == "mysql":
        from taskagent.tools.undo.rows.access.mysql import MySQLAccess  # PyMySQL is optional

        return MySQLAccess(database, session)
    return (PostgreSQLAccess if database.dialect == "postgres" else SQLiteAccess)(database, session)
