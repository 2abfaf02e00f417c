"""A user's database of each kind, which a test can also reach as another program would."""

import json
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from taskagent.tools.connections.sql import database
from taskagent.tools.undo.record import Fate
from taskagent.tools.undo.rows.access import access_to
from taskagent.tools.undo.rows.recording import Recording
from taskagent.tools.undo.rows.restorer import RowRestorer, Undoing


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

    def dump(self, *tables):
        return [sorted(self.sql(f"SELECT * FROM {name}"), key=repr) for name in tables]

    def comes_back(self, tables, *statements):
        """Undoes the statements, and then that undo. Returns the plan of the first."""
        first = self.dump(*tables)
        record = self.record(tables, *statements)
        second = self.dump(*tables)
        assert second != first
        with self.access() as access:  # most of what a plan costs is reading the catalogue, once for each access
            done, own = _undo_through(access, record)
        assert (self.dump(*tables), done.notes) == (first, ())
        with self.access() as access:
            assert not {Fate.RESTORED, Fate.OVERWRITTEN} & set(fates(Undoing(access, record.content, ()).plan()))
            _undo_through(access, stored(own))
        assert self.dump(*tables) == second
        return done


def plan(record, picked=()):
    return RowRestorer().plan(record, picked)


def undo(record, picked=()):
    """What the undo did, and its own record."""
    kept = []
    done = RowRestorer().restore(record, picked, plan(record, picked).digest, kept.append)
    return done, stored(*kept)


def _undo_through(access, record):
    undoing = Undoing(access, record.content, ())
    return undoing.restore(undoing.plan().digest)


def fates(plan):
    return dict(sum(map(Counter, plan.counts.values()), Counter()))


def stored(record):
    return replace(record, content=json.loads(json.dumps(record.content, allow_nan=False, ensure_ascii=False).encode()))
