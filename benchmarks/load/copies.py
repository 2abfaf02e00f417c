"""Writes a task's rows many times over, with new ids and times, far faster than the ORM would."""

import json
import math
import random
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cache
from itertools import accumulate
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, models

from approvals.models import Action, AuditEntry, AuditHead
from memory.digests import digest
from taskagent.tasks.models import Event, JobState, Task

Table = type[models.Model]
Row = dict[str, Any]
# Each table that holds a part of a task, and the way from it to the task.
PARTS: dict[Table, str] = {
    apps.get_model(label): path
    for path, labels in {
        "pk": ["tasks.Task"],
        "task": ["tasks.Step", "tasks.Event", "tasks.Note", "tasks.Variable", "tasks.Task_recalled", "tools.File"],
        "task_id": ["memory.Run", "memory.SkillUse", "memory.Evidence"],
        "task__pk": ["tasks.JobState", "tasks.SeenValue", "teams.TeamRun", "teams.Attempt", "teams.Claim"],
        "parent": ["teams.Subtask"],
        "step__task": ["approvals.Action", "tasks.Step_preferences"],
        "action__step__task": ["approvals.Revision"],
        "revision__action__step__task": ["approvals.Decision"],
    }.items()
    for label in labels
}
MENTION = re.compile(r'"(action|task|child)":(\d+)')


class Original:
    """The rows of one task and its members, as the database holds them."""

    def __init__(self, task_id: int, delays: Sequence[tuple[datetime, float]]) -> None:
        self.family = [task_id, *Task.objects.filter(parent=task_id).values_list("pk", flat=True)]
        self.rows = {table: [_stored(row) for row in self.part(table).order_by("pk")] for table in PARTS}
        self.rows[Task] = [row | {"idle_at": None} for row in self.rows[Task]]
        self.rows[JobState] = [row | {"due_at": None} for row in self.rows[JobState]]  # long done, in an archive
        self.actions, self.events = len(self.rows[Action]), len(self.rows[Event])
        self.began, ended = self.rows[Task][0]["created_at"], max(row["created_at"] for row in self.rows[Event])
        self.delays = [delay for delay in delays if self.began < delay[0] < ended]
        audited = AuditEntry.objects.filter(kind__startswith="action.")
        self.audited = [entry for entry in audited if entry.data["task"] in self.family]

    def part(self, table: Table) -> models.QuerySet[Any]:
        return table._base_manager.filter(**{f"{PARTS[table]}__in": self.family})

    def remove(self) -> None:
        self.part(apps.get_model("memory.Run")).delete()
        self.part(apps.get_model("memory.SkillUse")).delete()
        self.part(apps.get_model("memory.Evidence")).delete()
        actions = list(self.part(Action).values_list("pk", flat=True))
        self.part(Task).delete()
        Action.objects.filter(pk__in=actions).delete()

    def clock(self, start: datetime, draw: random.Random) -> Callable[[datetime], datetime]:
        """Turns the original's times into those of a copy, in which people and tools take their time."""
        moments = [moment for moment, _ in self.delays]
        lost = [0.0, *accumulate(draw.lognormvariate(math.log(usual), 1) for _, usual in self.delays)]
        return lambda at: start + (at - self.began) + timedelta(seconds=lost[bisect_right(moments, at)])


class Copier:
    def __init__(self, draw: random.Random) -> None:
        self.draw = draw
        self.last_ids = Counter({t: t._base_manager.aggregate(n=models.Max("pk"))["n"] or 0 for t in PARTS})
        self.unwritten: dict[Table, list[Row]] = defaultdict(list)
        self.audited: list[AuditEntry] = []

    def copy(self, original: Original, start: datetime) -> None:
        ids = {table: self._new_ids(table, rows) for table, rows in original.rows.items()}
        clock = original.clock(start, self.draw)
        for table, rows in original.rows.items():
            self.unwritten[table] += [_copied(table, row, ids, clock) for row in rows]
        for entry in original.audited:
            data = json.loads(_renumbered(json.dumps(entry.data, separators=(",", ":")), ids))
            fields = {"actor": entry.actor, "kind": entry.kind, "subject": entry.subject}
            self.audited.append(AuditEntry(at=clock(entry.at), data=data, **fields))
        if len(self.unwritten[Event]) > 20_000:
            self._write()

    def finish(self) -> None:
        head = AuditHead.objects.get_or_create(pk=1)[0]
        for entry in sorted(self.audited, key=lambda entry: entry.at):
            entry.seq, entry.previous = head.seq + 1, head.digest
            entry.digest = entry.expected_digest()
            head.seq, head.digest = entry.seq, entry.digest
            at = connection.ops.adapt_datetimefield_value(entry.at)
            self.unwritten[AuditEntry].append(_stored(entry) | {"at": at})
        head.save()
        self._write()
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), list(PARTS)):
                cursor.execute(statement)

    def _new_ids(self, table: Table, rows: list[Row]) -> dict[int, int]:
        first = self.last_ids[table] + 1
        self.last_ids[table] += len(rows)
        return {row[str(table._meta.pk.column)]: new for new, row in enumerate(rows, first)}

    def _write(self) -> None:
        for table, rows in self.unwritten.items():
            if rows:
                _insert(table, rows)
        self.unwritten.clear()


def _stored(row: models.Model) -> Row:
    """Times stay times, since they have yet to be moved."""
    values = ((field, getattr(row, field.attname)) for field in row._meta.concrete_fields)
    return {
        str(field.column): value if isinstance(value, datetime) else field.get_db_prep_save(value, connection)
        for field, value in values
    }


def _copied(table: Table, row: Row, ids: dict[Table, dict[int, int]], clock: Callable[[datetime], datetime]) -> Row:
    copy, (links, times) = dict(row), _columns(table)
    for column, target in links.items():
        copy[column] = ids[target].get(row[column])
    for column in times:
        copy[column] = row[column] and _adapt(clock(row[column]))
    if table is Event:
        copy["data"] = _renumbered(row["data"], ids)
    elif row.get("key"):
        copy["key"] = digest(row["key"], copy["id"])
    if "is_pending" in row:  # a stored run
        copy |= {"is_pending": False, "draft_kind": "", "task_key": copy["key"]}
    return copy


_adapt = connection.ops.adapt_datetimefield_value


@cache
def _columns(table: Table) -> tuple[dict[str, Table], list[str]]:
    """Those that hold an id, with the table that it is of, and those that hold a time."""
    fields = {str(field.column): field for field in table._meta.concrete_fields}
    targets: dict[str, Any] = {"id": table, "task_id": Task} | {
        c: f.related_model for c, f in fields.items() if f.is_relation
    }
    links = {column: target for column, target in targets.items() if column in fields and target in PARTS}
    return links, [column for column, field in fields.items() if isinstance(field, models.DateTimeField)]


def _renumbered(text: str, ids: dict[Table, dict[int, int]]) -> str:
    def mention(found: re.Match[str]) -> str:
        return f'"{found[1]}":{ids[Action if found[1] == "action" else Task].get(int(found[2]), found[2])}'

    return MENTION.sub(mention, text)


def _insert(table: Table, rows: list[Row]) -> None:
    into = f"{table._meta.db_table} ({', '.join(map(connection.ops.quote_name, rows[0]))})"
    values = [tuple(row.values()) for row in rows]
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(f"INSERT INTO {into} VALUES ({', '.join(['%s'] * len(rows[0]))})", values)
            return
        with cursor.copy(f"COPY {into} FROM STDIN") as stream:
            for one in values:
                stream.write_row(one)
