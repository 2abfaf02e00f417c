import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest
from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import connection

from approvals import audit
from approvals.analysis import Call
from approvals.errors import Conflict
from approvals.models import Action, AuditEntry, AuditHead, Rule
from memory.models import Memory, Skill, SkillVersion
from taskagent.accounts.models import Account
from taskagent.ops.backup import back_up
from taskagent.ops.restore import restore
from taskagent.tasks.engine.gate.present import present
from taskagent.tasks.engine.gate.propose import propose_outside
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.engine.outcomes import Answered
from taskagent.tasks.models import Schedule, Step, Task, TaskType
from taskagent.tasks.verbs import outside
from taskagent.tasks.verbs.schedules import save_schedule, tick
from taskagent.tasks.verbs.submit import submit
from taskagent.tasks.verbs.undo import undo
from taskagent.tools.models import Blob, Connection, seal, unseal
from tests.wages import carried_out, now

pytestmark = pytest.mark.usefixtures("db")


def every_row():
    return {model: list(model._base_manager.order_by("pk").values()) for model in apps.get_models(True)}


def rewrite(file, change):
    with ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with ZipFile(file, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def test_every_value_survives_the_way_to_postgresql_and_back(task, file, move_to):
    skill = Skill.objects.create(name="circular")
    skill.current = SkillVersion.objects.create(skill=skill, number=1, source="%s\r\n\u2028 '\\ 报告")
    skill.save()
    task.corrected_args, task.cost = {"z": 1.0, "a": [1e300, "\0", None]}, Decimal("12345678.000001")
    task.ended_at = datetime(2026, 3, 29, 1, 2, 3, 999_999, UTC)
    task.save()
    task.recalled.add(Memory.objects.create(kind="fact", text="A fact", detail={"a": [None, "é"]}))
    Blob.objects.create(sha256="all", content=bytes(range(256)))
    Connection.objects.create(kind="smtp", name="mail", sealed=seal({"password": "open sesame"}))
    deleted_id = TaskType.objects.create(name="gone").pk
    TaskType.objects.all().delete()
    before = every_row()
    for engine in ("postgresql", "sqlite"):
        back_up(file)
        new = move_to(engine, engine)
        restore(file, replace=False)
        after = every_row()
        assert after[AuditEntry][-1]["kind"] == "backup.restored"
        assert audit.verify(before[AuditHead][0]["digest"]).seq == len(before[AuditEntry]) + 1
        assert after == before | {model: after[model] for model in (AuditEntry, AuditHead)}
        before = after
        assert list(Task.objects.get().corrected_args) == ["z", "a"]
        assert unseal(Connection.objects.get()) == {"password": "open sesame"}
        assert (new / "secret.key").read_text() == "the key of home"
        assert TaskType.objects.create(name="next").pk > deleted_id
        TaskType.objects.all().delete()


def test_connections_follow_the_workspace(home, file, move_to):
    for name, path in {"a": home / "workspace/x/shop.db", "b": "shop.db", "c": f"{home}/workspace2/shop.db"}.items():
        Connection.objects.create(kind="sql", name=name, options={"engine": "sqlite", "path": str(path)})
    back_up(file)
    new = move_to("new")
    restore(file, replace=False)
    paths = [row.options["path"] for row in Connection.objects.all()]
    assert paths == [f"{new}/workspace/x/shop.db", "shop.db", f"{home}/workspace2/shop.db"]


def test_a_write_that_was_free_to_run_is_unknown_afterwards(robot, file, move_to):
    Rule.objects.create(name="Pay freely", tool="pay", effect="allow")
    approved, running = (outside.present_call(robot, key, Call("pay", {"to": key})) for key in "ab")
    read = outside.present_call(robot, "c", Call("shell", {"command": "ls"}))
    pending = outside.present_call(robot, "d", Call("wire", {}))
    outside.claim(running, robot)
    back_up(file)
    move_to("new")
    assert restore(file, replace=False).unknown_actions == 2
    statuses = [Action.objects.get(step=step).status for step in (approved, running, read, pending)]
    assert statuses == ["unknown", "unknown", "approved", "pending"]
    assert Step.objects.pending().filter(about__in=[approved, running]).count() == 2
    with pytest.raises(Conflict):
        outside.claim(approved, robot)
    assert outside.report(approved, robot, Answered("paid")).action.status == "succeeded"


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_what_may_have_gone_on_after_the_backup_asks_before_each_write(operator, file, move_to, settings, is_scheduled):
    def statuses(task):
        calls = Call("pay", {}), Call("shell", {"command": "ls"})
        with changing(task.pk) as locked:
            return [present(locked, propose_outside(call, None)).action.status for call in calls]

    settings.MODEL = "openai:any"
    Rule.objects.create(name="Pay freely", tool="pay", effect="allow")
    if is_scheduled:
        schedule = save_schedule(Schedule(requester=operator), operator, "0 9 * * *", "UTC", goal="Pay the rent")
        Schedule.objects.update(next_at=datetime.now(UTC))
    else:
        submit(operator, "Pay the rent")
    back_up(file)
    move_to("new")
    restore(file, replace=False)
    if is_scheduled:
        tick(schedule.pk)
    assert statuses(Task.objects.get()) == ["pending", "approved"]
    assert statuses(submit(operator, "Pay the gas")) == ["approved", "approved"]


def test_data_is_replaced_only_on_request_and_after_a_backup(home, file, operator):
    back_up(file)
    Account.objects.create(name="later")
    (home / "workspace/later.txt").write_text("later")
    with pytest.raises(ValidationError, match="already has data"):
        restore(file, replace=False)
    replaced = restore(file, replace=True).replaced
    assert list(Account.objects.all()) == [operator]
    assert not (home / "workspace/later.txt").exists()
    restore(replaced, replace=True)
    assert Account.objects.count() == 2
    assert (home / "workspace/later.txt").read_text() == "later"


def test_a_failure_at_the_last_moment_changes_nothing(home, file, operator, monkeypatch):
    def move(source, target, move=shutil.move):
        if Path(source).parts[-2:] == ("new", "secret.key"):
            raise OSError(28, "No space left on device")
        move(source, target)

    (home / "workspace/a.txt").write_text("then")
    back_up(file)
    (home / "workspace/a.txt").write_text("now")
    Account.objects.create(name="later")
    before = every_row()
    monkeypatch.setattr(shutil, "move", move)
    with pytest.raises(ValidationError, match="was not restored"):
        restore(file, replace=True)
    assert every_row() == before
    assert (home / "workspace/a.txt").read_text() == "now"
    assert (home / "secret.key").exists()
    assert not list(home.glob("*restore*"))


def test_postgresql_in_use_or_refusing_a_row_is_left_as_it_was(file, move_to, postgres_url):
    TaskType.objects.create(name="x" * 101)
    back_up(file)
    move_to("new", "postgresql")
    with psycopg.connect(postgres_url, autocommit=True) as other:
        other.execute("CREATE TABLE accounts_receivable (n int)")
        with pytest.raises(ValidationError, match="in use"):
            restore(file, replace=True)
    with pytest.raises(ValidationError, match="tasks_tasktype.*too long"):  # noqa: RUF043
        restore(file, replace=True)
    assert connection.introspection.table_names() == ["accounts_receivable"]


def test_another_key_in_the_environment_is_refused(file, monkeypatch):
    back_up(file)
    monkeypatch.setenv("TASKAGENT_SECRET_KEY", "another")
    with pytest.raises(ValidationError, match="TASKAGENT_SECRET_KEY is not the key"):
        restore(file, replace=True)


def planted(path):
    return lambda file: rewrite(file, lambda manifest, _: manifest["entries"][0].update(path=path))


SPOILED = {
    "absent": (Path.unlink, "Cannot read"),
    "empty": (lambda file: file.write_bytes(b""), "not a taskagent backup"),
    "truncated": (lambda file: file.write_bytes(file.read_bytes()[:-100]), "cut short"),
    "another product's": (lambda file: rewrite(file, lambda m, _: m.pop("product")), "not a taskagent backup"),
    "altered": (lambda file: rewrite(file, lambda _, members: members.update({"workspace/a": "b"})), "checksum"),
    "incomplete": (lambda file: rewrite(file, lambda _, members: members.pop("secret.key")), "missing"),
    "newer format": (lambda file: rewrite(file, lambda m, _: m.update(format=2, tables=0)), "newer release"),
    "newer schema": (lambda file: rewrite(file, lambda m, _: m["migrations"].append(["a", "b"])), "newer release"),
    "climbing": (planted("workspace/%2E%2E/../../escaped"), "has no place"),
    "not covered": (planted("taskagent.sqlite3"), "has no place"),
}


@pytest.mark.parametrize(("spoil", "words"), SPOILED.values(), ids=SPOILED)
def test_a_bad_archive_is_refused_by_name(home, file, move_to, spoil, words):
    (home / "workspace/a").write_text("a")
    back_up(file)
    spoil(file)
    new = move_to("new")
    with pytest.raises(ValidationError, match=words) as refusal:
        restore(file, replace=False)
    assert str(file) in refusal.value.message
    assert connection.introspection.table_names() == []
    assert not [*new.glob("workspace/*"), *new.glob(".restore-*"), *new.parent.rglob("escaped")]


def test_an_undo_that_a_restore_has_forgotten_is_not_made_twice(change, wages, operator, file):
    step = change()
    back_up(file)
    carried_out(undo(step, operator), operator)
    shutil.copy(wages.options["path"], undone := file.with_name("undone.sqlite3"))
    restore(file, replace=True)
    assert undo(now(step), operator).action.status == "pending"
    restore(file, replace=True)
    shutil.copy(undone, wages.options["path"])  # as a database outside the workspace would be
    with pytest.raises(Conflict, match="Nothing is left to restore"):
        undo(now(step), operator)


def test_a_change_can_be_undone_in_the_folder_that_it_is_restored_to(change, wages, operator, file, move_to):
    step = change()
    back_up(file)
    new = move_to("new")
    restore(file, replace=False)
    assert carried_out(undo(now(step), operator), operator).action.status == "succeeded"
    with closing(sqlite3.connect(new / "workspace/wages.sqlite3")) as moved:
        assert (moved.execute("SELECT min(pay) FROM wages").fetchone(), wages.pay[0]) == ((4100,), 0)
