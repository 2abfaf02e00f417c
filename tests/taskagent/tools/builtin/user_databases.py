"""A user's database of each kind, which a test can also reach as another program would."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from taskagent.tools.connections.sql import database
from taskagent.tools.undo.rows.access import access_to
from taskagent.tools.undo.rows.recording import Recording


@dataclass
class UserDatabase:
    dialect: str
    link: Any
    connection: Any

    def sql(self, *statements):
        """The rows of the last statement."""
        for statement in statements:
            cursor = self.link.cursor()
            cursor.execute(statement)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    @contextmanager
    def access(self):
        target = database(self.connection)
        with target.transaction(read_only=False, seconds=60) as session:
            yield access_to(target, session)

    def record(self, tables, *statements):
        """Runs the statements, and records how each has changed these tables."""
        with self.access() as access:
            recording, shapes = Recording(access.database), [access.shape("", name) for name in tables]
            for statement in statements:
                before = list(map(access.rows, shapes))
                access.session.execute(statement)
                for shape, rows in zip(shapes, before, strict=True):
                    recording.compared(shape, rows, access.rows(shape))
        return stored(recording.record())


def stored(record):
    return replace(record, content=json.loads(json.dumps(record.content, allow_nan=False, ensure_ascii=False).encode()))
