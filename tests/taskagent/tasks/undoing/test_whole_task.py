import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from approvals.errors import Conflict
from approvals.models import Rule
from taskagent.accounts.tokens import issue_token
from taskagent.tasks.models import KeptRecord, Task
from taskagent.tasks.verbs.redo import redo
from taskagent.tasks.verbs.steer import cancel
from taskagent.tasks.verbs.submit import submit
from taskagent.tasks.verbs.undo import undo
from taskagent.tasks.verbs.undo_task import undo_task
from taskagent.teams import library
from tests.driving import allow_files, approve, pay, pending, reject, run, start
from tests.taskagent.tasks.undoing.conftest import approve_all, undone, write
from tests.teamwork import Cast, run_team, team_source
from tests.wages import BEFORE, ZERO


def sql(query):
    return "sql", {"query": query}


def originals(task):
    return [(step.action.undoes.step.task_id, step.action.undoes.step.number) for step in task.steps.all()]


def test_changes_to_one_file_undo_cleanly_and_undoing_that_makes_them_again(made, files, operator):
    task = made(write("a", "one"), pay("ann"), write("a", "two"), write("b", "three"))
    undoing = run(undo_task(task, operator))
    assert originals(undoing) == [(task.pk, 4), (task.pk, 3), (task.pk, 1)]
    assert [step.action.status for step in undoing.steps.all()] == ["pending", "queued", "queued"]
    with pytest.raises(Conflict, match="already waiting"):
        undo_task(task, operator)

    assert (approve_all(undoing, operator).status, files()) == ("succeeded", ["old", "old"])
    staying, gone = undoing.result.split("What was reversed:")
    assert f"- ledger__pay, step 2 of task #{task.pk}." in staying
    assert re.findall(r"step (\d)", gone) == ["4", "3", "1"]
    assert Task.objects.get(pk=task.pk).accepted is False

    approve_all(undo_task(undoing, operator), operator)
    assert (files(), Task.objects.get(pk=task.pk).accepted) == (["two", "three"], None)


def test_the_rest_still_ask_after_a_needless_or_rejected_undo_and_overwrite_nothing(made, files, operator, settings):
    task = made(write("b", "one"), write("a", "two"), write("a", "three"), write("b", "four"))
    (settings.WORKSPACE / "b.txt").write_text("one")
    undoing = run(undo_task(task, operator))
    reject(pending(undoing)[0], operator, "That one is right.")
    assert (approve_all(undoing, operator).status, files()) == ("succeeded", ["three", "old"])
    assert "It was already as before." in undoing.result
    assert "Calls reversed: 2. Calls that stay, wholly or in part: 2." in undoing.result
    assert "Its undo was rejected. That one is right." in undoing.result
    assert "have changed or cannot be put back: 1." in undoing.result


def test_a_cancelled_one_says_how_far_it_got_and_the_rest_can_be_asked_for(made, files, operator, monkeypatch):
    monkeypatch.setattr("taskagent.tasks.verbs.undo_task.MAX_UNDOS", 2)
    task = made(write("a", "one"), write("a", "two"), write("b", "three"))
    undoing = run(undo_task(task, operator))
    approve(pending(undoing)[0], operator)
    result = cancel(run(undoing), operator).result
    assert result.startswith("Cancelled by otto. Calls reversed: 1.")
    assert re.findall(r"step (\d) of task #\d+\. (\w+)", result) == [("2", "Its"), ("1", "It")]
    assert "Calls reversed: 3." in approve_all(undo_task(task, operator), operator).result
    assert files() == ["old", "old"]
    with pytest.raises(Conflict, match="All its changes have been undone"):
        undo_task(task, operator)


@pytest.mark.django_db(transaction=True)
def test_of_two_people_at_once_one_gets_the_undo(made, operator, teammate):
    task, together = made(write("a", "one"), write("b", "two")), threading.Barrier(2)

    def ask(by):
        together.wait()
        with closing(connection), suppress(Conflict):
            undo_task(task, by)

    with ThreadPoolExecutor() as pool:
        list(pool.map(ask, [operator, teammate]))
    assert Task.objects.exclude(undo_by=None).get().steps.count() == 2


def test_a_redo_is_undone_with_the_task_that_it_goes_on_from(made, files, operator):
    first = made(write("a", "one"), write("b", "wrong"))
    second = approve_all(redo(first.steps.last(), operator, args=write("b", "right")[1]), operator)
    with pytest.raises(Conflict, match=f"Task #{second.pk} goes on from this one"):
        undo_task(first, operator)
    undone(first.steps.first(), operator)
    assert Task.objects.get(pk=second.pk).accepted is False  # it inherits that call
    undoing = approve_all(undo_task(second, operator), operator)
    assert (originals(undoing), files()) == ([(second.pk, 2), (first.pk, 2)], ["old", "old"])


def test_a_teams_changes_to_the_same_rows_go_in_the_order_in_which_they_ran(model, wages, operator, admin):
    Cast(model).play(
        early=[[sql("UPDATE wages SET pay = 1 WHERE id = 2")], [sql("DROP TABLE wages")]], late=[[sql(ZERO)]]
    )
    team = library.add(team_source({name: {"tools": ["sql"]} for name in ("early", "late")}, shape="mesh"), admin).team
    parent = run_team(submit(operator, "Study the market", team=team))
    members = list(parent.children.order_by("-pk"))
    for member in members:  # the later member's call runs first
        approve_all(member, operator)
    run_team(parent)
    undoing = approve_all(undo_task(parent, operator), operator)
    assert originals(undoing) == [(members[1].pk, 2), (members[1].pk, 1), (members[0].pk, 1)]
    assert wages.link.execute("SELECT * FROM wages").fetchall() == BEFORE
    assert set(Task.objects.exclude(pk=undoing.pk).values_list("accepted", flat=True)) == {False}


def test_the_page_stops_a_running_task_first_and_asks_only_for_what_was_seen(model, files, operator, teammate, client):
    allow_files()
    model.play([write("a", "one")], [write("b", "two")], [write("b", "three")], [pay("ann")])
    task = start(operator)
    url, (first, second, third, _) = f"/tasks/{task.pk}/undo", task.steps.all()
    KeptRecord.objects.filter(step=first).update(created_at=timezone.now() - timedelta(days=15))
    client.force_login(operator)
    assert url in client.get(f"/tasks/{task.pk}").text
    assert "Cancel it first" in client.get(url).text

    page = client.post(url, {"cancel": ""}, follow=True)
    assert "has expired" in page.text
    assert re.findall(r'name="actions" value="(\d+)"', page.text) == [str(third.action_id), str(second.action_id)]
    form = {"seen": page.context["changes"].stamp, "actions": [second.action_id], "reason": "The wrong file."}
    undo(task.step(third.pk), teammate)
    page = client.post(url, form)
    assert "has changed since you looked" in page.text
    assert "The wrong file." in page.text

    undoing = client.post(url, form | {"seen": page.context["changes"].stamp}, follow=True).context["task"]
    assert (originals(undoing), pending(undoing)[0].action.reason) == ([(task.pk, 2)], "The wrong file.")


def test_the_api_lists_and_asks_and_each_undo_has_its_own_calls_terms(made, operator, teammate, client):
    task = made(write("a", "one"), pay("ann"), write("b", "two"))
    first, sent, last = task.steps.values_list("action", flat=True)
    of_first = 'args.path.endsWith("a.txt")'
    Rule.objects.create(name="Two", tool="write_file", condition=of_first, effect="ask", quorum=2, position=0)
    url = f"/api/v1/tasks/{task.pk}/undo"
    options = {"headers": {"Authorization": f"Bearer {issue_token(operator)}"}, "content_type": "application/json"}
    lists = client.get(url, headers=options["headers"]).json()
    assert [[one["action"] for one in lists[name]] for name in ("reversible", "staying")] == [[last, first], [sent]]
    assert client.post(url, {"actions": [sent]}, **options).status_code == 409
    undoing = Task.objects.get(pk=client.post(url, {"seen": lists["stamp"]}, **options).json()["id"])
    approve(pending(run(undoing))[0], operator)
    run(undoing)
    assert [step.action.revision.quorum for step in undoing.steps.all()] == [1, 2]
