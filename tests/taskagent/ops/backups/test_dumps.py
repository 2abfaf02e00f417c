"""Every dump in dumps/ was made by a release, and today's code must open it whole."""

import base64
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from django.apps import apps
from django.db.models import BooleanField, JSONField
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from approvals import audit
from approvals.models import Action
from memory.models import Memory, Run, Skill, Term
from taskagent.accounts.models import Account
from taskagent.insights.counting import count_all
from taskagent.ops.archive import reading
from taskagent.ops.restore import restore
from taskagent.tasks.models import JobState, Step, Task
from taskagent.teams.models import Team
from taskagent.tools.connections.mailbox import list_messages
from tests.driving import approve, pending, run

DUMPS = sorted((Path(__file__).parent / "dumps").glob("*.zip"))
# What is meant to differ afterwards. A migration that moves or rewrites a column says so here.
REWRITTEN = {("tasks_task", "probation"), ("approvals_audithead", "seq"), ("approvals_audithead", "digest")}
# Learned lessons and procedures went to their requesters, with the connections that they are about.
REWRITTEN |= {("memory_memory", column) for column in ("owner_id", "task_type", "key", "detail")}
# A newly shipped rule moves those after it down.
REWRITTEN |= {("approvals_rule", "position"), ("approvals_rule", "updated_at")}
# The jobs' cursors and times left the task's row, for these columns of JobState.
MOVED = {"learned_seq": "learn", "reflected_seq": "reflect", "notified_seq": "notify", "counted_seq": "count"}
MOVED |= {f"{job}_at": job for job in ("learn", "reflect", "notify", "report")} | {"purge_at": "purge_variables"}
# They moved to the step's action, which test_past_rows.py checks.
REWRITTEN |= {("tasks_step", "wordings")}
# A note is now keyed by its task, and its last action is read from the journal.
REWRITTEN |= {("tasks_note", "id"), ("tasks_note", "last_action")}
# The default budget was lowered, which test_past_rows.py checks.
REWRITTEN |= {("tasks_agent", "max_tokens")}
RENAMED = {"nudges": "move_version", "awaits_aid": "needs_skill_choice"}
REBUILT = {"memory_term"}  # the index of the memories' words


@pytest.mark.parametrize(
    ("dump", "engine"),
    [
        *((dump, "postgresql") for dump in DUMPS),
        *(pytest.param(dump, "sqlite", marks=pytest.mark.thorough) for dump in DUMPS[:-1]),
        (DUMPS[-1], "sqlite"),
    ],
    ids=lambda one: getattr(one, "stem", one),
)
def test_a_dump_opens_whole_and_its_waiting_task_finishes(move_to, monkeypatch, dump, engine):
    home = move_to("upgraded", engine)
    with reading(dump) as archive:
        go_back_to(archive.manifest.taken_at, monkeypatch)
        restore(dump, replace=False)
        assert list(lost_values(archive)) == []
        for entry in filter(lambda entry: entry.content, archive.manifest.entries):
            assert (home / entry.path).read_bytes() == archive.zip.read(entry.content.name)
        assert audit.verify().seq == archive.manifest.tables["approvals_auditentry"].rows + 1

    assert {(one.kind, str(one.owner)) for one in Memory.objects.all()} == {
        (kind, "demo") for kind in ("preference", "lesson", "procedure")
    }
    active = Memory.objects.filter(status="active")
    assert set(Term.objects.values_list("memory", flat=True)) == {one.pk for one in active} != set()
    count_all()
    client, demo = Client(), Account.objects.get(name="demo")
    client.force_login(demo)
    assert [url for url in pages() if client.get(url).status_code != 200] == []

    task, sent = Task.objects.get(status="waiting"), len(list_messages())
    [step] = pending(task)
    approve(step, demo)
    assert run(task).status == "succeeded"
    assert len(list_messages()) == sent + 1


def go_back_to(moment, monkeypatch):
    """Or the waiting action would have expired long ago."""
    age = datetime.now(UTC) - moment
    monkeypatch.setattr(timezone, "now", lambda: datetime.now(UTC) - age)


def lost_values(archive):
    models = {model._meta.db_table: model for model in apps.get_models(include_auto_created=True)}
    for name in archive.manifest.tables.keys() - REBUILT:
        table = archive.manifest.tables[name]
        meta, present = models[name]._meta, models[name]._base_manager.in_bulk()
        for line in archive.zip.read(table.content.name).splitlines():
            row = dict(zip(table.columns, json.loads(line), strict=True))
            for column in (column for column in row if (name, column) not in REWRITTEN):
                now, field = read_back(present[row[meta.pk.column]], column)
                if now != as_python(field, row[column]):
                    yield name, column, row[column], now


def read_back(row, column):
    """What has become of a dumped column's value, and a field of the column's kind."""
    match row, column:
        case Task(), _ if column in MOVED:
            state = row.job_states.filter(job=MOVED[column]).first() or JobState()
            return read_back(state, "due_at" if column.endswith("_at") else "read_seq")
        case Task(), _ if column in RENAMED:
            return read_back(row, RENAMED[column])
        case Task(), "parameters":
            return row.skill_parts[0][1] if row.skill_parts else {}, JSONField()
        case Step(), "is_open":
            return row.is_open, BooleanField()
    [field] = (field for field in row._meta.concrete_fields if field.column == column)
    return getattr(row, field.attname), field


def as_python(field, stored):
    kind = type(field).__name__
    if stored is None:
        return None
    if kind in ("JSONText", "JSONField", "Details"):
        return json.loads(stored)
    if kind == "DateTimeField":
        return datetime.fromisoformat(stored).replace(tzinfo=UTC)
    return base64.b64decode(stored) if kind == "BinaryField" else field.to_python(stored)


def pages():
    yield from map(reverse, ["inbox", "tasks", "memories", "skills", "rules", "schedules", "audit", "insights"])
    decided = Action.objects.exclude(revisions__effect="allow")
    for name, rows in {"task": Task.objects.filter(parent=None), "card": decided}.items():
        yield from (reverse(name, args=[row.pk]) for row in rows)
    yield reverse("task", args=[Task.objects.exclude(parent=None).latest("pk").pk])
    for name, model in {"memory": Memory, "skill": Skill, "team": Team, "run": Run}.items():
        yield reverse(name, args=[model.objects.earliest("pk").pk])
