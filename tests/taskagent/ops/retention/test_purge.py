from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from io import StringIO

import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection, connections
from django.urls import reverse
from django.utils import timezone

from approvals import audit
from approvals.models import Action, AuditEntry, Revision
from memory.models import Evidence, Memory, Run, SkillUse
from taskagent.curation import memory_verbs
from taskagent.examples.install import FIRST_GOAL, install_examples, install_teams
from taskagent.insights.counting import count_all
from taskagent.management import base
from taskagent.notices.models import Notice
from taskagent.ops import retention
from taskagent.ops.retention import Retention, count_removable, due_purges, purge, purge_old_data
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.engine.task_jobs import LEARN, NOTIFY, PURGE_VARIABLES, REFLECT, REPORT
from taskagent.tasks.learning.consolidate import consolidate_all
from taskagent.tasks.models import Purge, Step, Task, Template
from taskagent.tasks.verbs.brief import redeem, tickets_for, upload
from taskagent.tasks.verbs.review import review
from taskagent.tasks.verbs.submit import submit
from taskagent.teams.models import Team
from taskagent.tools.folder import Folder, store_blob
from taskagent.tools.models import Blob
from tests.driving import approve, pending, run, start
from tests.taskagent.ops.retention.conftest import LONG_AGO, age
from tests.teamwork import run_team

MONTH = Retention(days=30, audit_days=0)
OF_TASKS = [
    "approvals.Action",
    "approvals.Revision",
    "approvals.Decision",
    "tasks.Task",
    "tasks.Step",
    "tasks.Event",
    "tasks.JobState",
    "tasks.Note",
    "tasks.Variable",
    "tasks.SeenValue",
    "tools.File",
    "tools.FormerFile",
    "tools.Blob",
    "teams.Subtask",
    "teams.Attempt",
    "teams.Claim",
    "teams.TeamRun",
]


def purged(retention=MONTH):
    return sum(purge(retention), Counter())


def kept():
    return set(Task.objects.all())


@pytest.fixture
def old(task):
    """Makes a task that ended long ago."""
    fields = {name: getattr(task, name) for name in ("agent", "requester", "submitter", "driver", "max_steps")}
    task.delete()
    ended = {"status": "succeeded", "ended_at": LONG_AGO, "counting": None}
    return lambda **changes: Task.objects.create(goal="Old", **fields | ended | changes)


def step_of(task, status="succeeded"):
    action = Action.objects.create(tool="pay", status=status)
    return Step.objects.create(task=task, action=action, number=1, turn=1)


def test_the_demos_work_goes_with_what_quotes_it(admin, rules, client):
    install_examples()
    install_teams(admin)
    report = start(admin, FIRST_GOAL)
    approve(step := pending(report)[0], admin, to=["finance@example.com"])
    run(review(run(report), admin, accepted=True))
    team = Team.objects.get(name="market-research")
    run_team(research := submit(admin, team.definition.example, team=team))
    approve(Step.objects.pending().get(), admin)
    run_team(research)
    count_all()
    age(*kept())
    Blob.objects.update(renewed_at=LONG_AGO)
    preference = Memory.objects.get(kind="preference", text__contains="finance")
    memory_verbs.activate(preference, admin)
    uses = SkillUse.objects.count()
    foreseen = count_removable(MONTH)

    removed = purged()

    assert removed == foreseen + Counter({"files": removed["files"], "tasks erased from memory": 1})
    assert [label for label in OF_TASKS if apps.get_model(label).objects.exists()] == []
    assert (list(Memory.objects.all()), Run.objects.count(), SkillUse.objects.count()) == ([preference], 0, uses)
    connection.check_constraints()
    entry = AuditEntry.objects.get(seq=audit.verify().seq)
    assert (entry.kind, entry.data["ids"][0], entry.data["tasks"]) == ("tasks.purged", report.pk, 10)

    client.force_login(admin)
    cited = {
        "memory": Evidence.objects.filter(task_id=report.pk)[0].memory_id,
        "skill": SkillUse.objects.get(task_id=report.pk).skill_id,
    }
    for url in [reverse("audit"), *(reverse(name, args=[pk]) for name, pk in cited.items())]:
        page = client.get(url).text
        assert f"Task #{report.pk} has been purged" in page
        assert f'href="/tasks/{report.pk}' not in page
    for url in (f"/tasks/{report.pk}", f"/inbox/{step.action_id}"):
        assert "Old tasks are purged" in client.get(url).text
    assert client.get("/insights/rows?measure=task").status_code == 200

    consolidate_all(admin)
    approve(pending(again := start(admin, FIRST_GOAL))[0], admin)
    assert (run(again).status, LEARN.due_at(again.pk), again.pk > research.pk) == ("succeeded", None, True)


@pytest.mark.parametrize(
    "state",
    [
        {"status": "waiting", "ended_at": None},
        {"ended_at": timezone.now() - timedelta(days=29)},
        {"counting": "due"},
        {"wake_at": LONG_AGO},
    ],
)
def test_a_task_stays_while_it_is_recent_or_anything_is_left_to_do(old, state):
    staying, _ = old(**state), old()
    assert (purged(), kept()) == ({"tasks": 1}, {staying})


@pytest.mark.parametrize("job", [LEARN, REFLECT, NOTIFY, REPORT], ids=lambda job: job.name)
def test_a_task_stays_while_a_job_has_yet_to_read_it(old, job):
    job.set_due(staying := old(), LONG_AGO)
    PURGE_VARIABLES.set_due(old(), LONG_AGO)
    assert (purged(), kept()) == ({"tasks": 1}, {staying})


@pytest.mark.parametrize("status", ["pending", "running", "unknown"])
def test_an_open_step_keeps_its_task(old, status):
    step = step_of(old(), status)
    assert (purged(), kept()) == ({}, {step.task})


@pytest.mark.parametrize("link", ["parent", "follows", "redoes"])
@pytest.mark.parametrize("recent", [0, 2])
def test_kin_go_together_or_not_at_all(old, monkeypatch, link, recent):
    monkeypatch.setattr(retention, "BATCH_TASKS", 1)
    chain = [old()]
    for _ in range(2):
        chain.append(old(**{link: step_of(chain[-1], "rejected") if link == "redoes" else chain[-1]}))
    old()
    Task.objects.filter(pk=chain[recent].pk).update(ended_at=timezone.now())
    assert (purged(), kept()) == ({"tasks": 1}, set(chain))
    age(*chain)
    assert (count_removable(MONTH)["tasks"], purged()["tasks"], kept()) == (3, 3, set())


def test_batches_are_bounded_by_their_events(old):
    for events in (900, 900, 900, 5000, 1):
        old(last_seq=events)
    assert [batch["events"] for batch in purge(MONTH)] == [1800, 900, 5000, 1]


def test_a_task_revived_at_the_last_moment_stays(old, monkeypatch):
    task, remove = old(), retention._remove

    def revive_first(*args):
        Task.objects.update(status="queued", ended_at=None)
        return remove(*args)

    monkeypatch.setattr(retention, "_remove", revive_first)
    assert (purged(), kept()) == ({}, {task})


@pytest.mark.postgres_only
def test_a_locked_task_is_passed_over_with_its_kin(transactional_db, old):
    parent, _ = old(), old()
    with ThreadPoolExecutor(1) as other, changing(old(parent=parent).pk) as child:
        assert other.submit(purged).result(timeout=30) == {"tasks": 1}
        other.submit(connections.close_all)
    assert kept() == {parent, child}


def test_a_blob_stays_while_anything_names_it(old):
    names = ("file", "attached", "template", "pinned", "picture", "unused")
    file, attached, template, pinned, picture, unused = (store_blob(name.encode()) for name in names)
    task = old(ended_at=timezone.now(), attachments={"a.txt": attached})
    Folder(task.pk).place({"b.txt": file})
    Template.objects.create(name="t", agent=task.agent, requester=task.requester, attachments={"a.txt": template})
    preview = {"kind": "picture", "sha256": picture}
    Revision.objects.create(
        action=step_of(task).action, number=1, args={}, facts={}, files={"a": pinned}, preview=preview
    )
    assert purged() == {}
    Blob.objects.update(renewed_at=LONG_AGO)
    assert count_removable(MONTH) == purged() == {"files": 1}
    assert not Blob.objects.filter(pk=unused).exists()


@pytest.mark.parametrize(
    "want",
    [
        lambda _, by: upload(SimpleUploadedFile("a.txt", b"same"), by),
        lambda sha256, _: tickets_for({"a.txt": sha256})["a.txt"],
    ],
    ids=["uploaded again", "offered in a form"],
)
def test_a_blob_that_is_wanted_again_during_the_purge_stays(operator, monkeypatch, want):
    sha256, find, tickets = store_blob(b"same"), retention._unused_blobs, []
    Blob.objects.update(renewed_at=LONG_AGO)

    def want_just_after():
        unused = find()
        assert unused == {sha256}
        tickets.append(want(sha256, operator))
        return unused

    monkeypatch.setattr(retention, "_unused_blobs", want_just_after)
    assert purged() == {}
    assert Blob.objects.get().pk == redeem(tickets)["a.txt"]


def test_spent_notices_and_expired_sign_ins_go(operator, client):
    client.force_login(operator)
    Session.objects.create(session_key="old", expire_date=LONG_AGO)
    for send_at in (None, timezone.now()):
        Notice.objects.create(account=operator, data={}, created_at=LONG_AGO, send_at=send_at)
    assert count_removable(MONTH) == purged() == {"notices": 1, "expired sign-ins": 1}
    assert (Notice.objects.get().send_at, Session.objects.count()) == (send_at, 1)


def test_the_job_keeps_tasks_by_default_and_then_takes_turns_until_it_is_done(old, settings, monkeypatch):
    old(), old()
    purge_old_data(Purge.objects.get_or_create(pk=Purge.ONLY)[0].pk)
    assert (len(kept()), due_purges().exists()) == (2, False)
    settings.RETENTION_DAYS = 30
    monkeypatch.setattr(retention, "BATCH_TASKS", 1)
    monkeypatch.setattr("taskagent.ops.retention.SLICE_SECONDS", -1)
    for left in (1, 0, 0):
        purge_old_data(due_purges().get().pk)
        assert len(kept()) == left
    assert not due_purges().exists()
    assert Purge.current().ended_at


@pytest.mark.parametrize(("counting", "is_soon"), [("due", True), (None, False)])
def test_the_job_comes_back_soon_for_tasks_that_insights_has_yet_to_count(old, settings, counting, is_soon):
    old(counting=counting)
    settings.RETENTION_DAYS = 30
    purge_old_data(Purge.objects.get_or_create(pk=Purge.ONLY)[0].pk)
    assert (Purge.current().next_at < timezone.now() + timedelta(hours=1)) == is_soon


def test_the_audit_page_states_the_retention(client, admin, settings):
    settings.RETENTION_DAYS = 90
    client.force_login(admin)
    page = client.get(reverse("audit")).text
    assert "Ended tasks are kept for 90 days." in page
    assert "Audit entries are kept for ever." in page


def test_the_command(old, monkeypatch):
    def command(*words):
        call_command("purge", *words, stdout=(output := StringIO()))
        return output.getvalue()

    monkeypatch.setattr(base.Command, "prepare", lambda _: None)
    old(counting="due")
    assert command().startswith("Removed nothing.\nTasks are kept for ever. Give --days")
    with pytest.raises(CommandError, match="whole number"):
        command("--days", "0")
    assert command("--days", "30", "--dry-run") == "Would remove tasks: 1.\n"
    assert command("--days", "200") == command("--audit-days", "30") == "Removed nothing.\n"
    assert (command("--days", "30"), kept()) == ("Removed tasks: 1.\n", set())
