from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.models import Action
from taskagent.curation.memory_uses import OUTCOMES
from taskagent.pages.tasks.teaching import unreviewed_results
from taskagent.tasks.engine.deadlines import meet_deadline
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.sessions import end_if_idle


def fall_idle(task_id):
    Task.objects.filter(pk=task_id).update(idle_at=timezone.now())
    end_if_idle(task_id)
    return Task.objects.get(pk=task_id)


def test_a_key_finds_its_callers_open_task(bot, person):
    first = bot.open()
    assert bot.open(goal="Other")["id"] == bot.present(session="s")["task"] == first["id"] != person.open()["id"]
    bot.post(f"/tasks/{first['id']}/finish", ok=True)
    assert bot.open()["id"] != first["id"]
    assert bot.post("/tasks", goal="Tidy up", key="s").status_code == 422


def test_a_session_that_a_call_opened_takes_its_first_goal(bot):
    task_id = bot.present(session="s")["task"]
    assert not Task.objects.get(pk=task_id).has_goal
    assert [bot.open(goal=goal)["goal"] for goal in ("First", "Second")] == ["First", "First"]


@pytest.mark.parametrize(("accepted", "status"), [(True, "succeeded"), (False, "failed")])
def test_an_idle_session_succeeds_only_if_a_person_accepts_it(bot, person, client, operator, accepted, status):
    action = bot.present("ls", session="s")
    end_if_idle(action["task"])
    assert Task.objects.get().idle_at > timezone.now() + timedelta(minutes=119)
    assert fall_idle(action["task"]).status == "cancelled"
    assert bot.get(f"/actions/{action['id']}").json()["status"] == "cancelled"
    client.force_login(operator)
    assert "Is this right?" in client.get(f"/tasks/{action['task']}").text
    assert [task.pk for task in unreviewed_results()] == [action["task"]]
    assert [name for name, outcome in OUTCOMES.items() if Task.objects.filter(outcome)] == ["unreviewed"]
    assert person.post(f"/tasks/{action['task']}/review", accepted=accepted).json()["status"] == status
    assert not fall_idle(bot.open()["id"]).can_be_accepted


def test_a_session_is_not_idle_while_a_person_decides(bot):
    task = fall_idle(bot.present(session="s")["task"])
    assert (task.status, task.idle_at > timezone.now()) == ("waiting", True)


def test_a_claim_with_no_outcome_becomes_unknown_and_its_question_outlives_the_session(bot, person):
    action = person.decide(bot.present(session="s"))
    bot.post(f"/actions/{action['id']}/claim")
    Action.objects.update(expires_at=timezone.now())
    meet_deadline(action["id"])
    assert fall_idle(action["task"]).has_ended
    assert [one["status"] for one in bot.get("/actions").json()["items"]] == ["pending", "unknown"]
    assert bot.post(f"/actions/{action['id']}/outcome", ok=True).json()["status"] == "succeeded"


@pytest.mark.parametrize("place", [{}, {"session": "s"}])
def test_a_retry_takes_up_its_call_until_that_is_claimed(bot, person, place):
    first = bot.present(**place)
    for other in ({"session": "t"}, {"cwd": "/elsewhere"}, {"args": {"command": "rm other.txt"}}):
        assert bot.present(resumes=True, **place | other)["id"] != first["id"]
    person.decide(first, args={"command": "rm draft.txt"})
    again = bot.present(key="retry", resumes=True, claim=True, **place)
    assert (again["id"], again["claimed"], again["args"]) == (first["id"], True, {"command": "rm draft.txt"})
    assert [one["id"] for one in bot.get("/actions", key="retry").json()["items"]] == [first["id"]]
    assert bot.present(key="retry", **place)["id"] == first["id"]
    assert person.get("/actions", key="retry").json()["items"] == []
    assert bot.present(resumes=True, **place)["id"] != first["id"]


def test_only_its_claimant_can_repeat_a_claim(bot):
    answers = [bot.present("ls", key="k", claim=True, claimant=name) for name in ("a", "a", "b", None)]
    assert [(one["status"], one["claimed"]) for one in answers] == [("running", True)] * 2 + [("running", False)] * 2
    path = f"/actions/{answers[0]['id']}"
    assert [bot.post(f"{path}/claim", claimant=name).status_code for name in ("a", "b")] == [200, 409]
    bot.post(f"{path}/outcome", ok=True)
    late = bot.post(f"{path}/claim", claimant="a")
    assert (late.status_code, late.get("Retry-After")) == (409, None)


def test_a_claim_in_a_pause_is_told_to_come_back(bot, person):
    person.post(f"/tasks/{bot.open()['id']}/pause")
    action = bot.present("ls", session="s", claim=True)
    refusal = bot.post(f"/actions/{action['id']}/claim")
    assert (action["status"], refusal.status_code, refusal["Retry-After"]) == ("approved", 409, "1")


def test_notes_and_recalled_memories_go_on_the_timeline(bot, person, client, operator):
    task = bot.open()
    person.post("/memories", kind="fact", text="Invoices live in the archive folder.")
    assert len(bot.get("/recall", q="archive invoices", task=task["id"]).json()["items"]) == 1
    assert bot.post(f"/tasks/{task['id']}/notes", text="Half <b>done</b>").json()["kind"] == "noted"
    assert person.post(f"/tasks/{task['id']}/notes", text="Not mine").status_code == 403
    client.force_login(operator)
    page = client.get(f"/tasks/{task['id']}").text
    assert "Half &lt;b&gt;done" in page
    assert "Recalled: Invoices live" in page


def test_an_approval_does_not_follow_the_agent_to_another_folder(bot, person):
    call = {"tool": "Bash", "args": {"command": "git commit -m x"}, "session": "s"}
    person.decide(bot.present(**call, key="k", cwd="/srv/shop"), allow_varying=[])
    assert [bot.present(**call, cwd=cwd)["status"] for cwd in ("/srv/shop", "/srv/other")] == ["approved", "pending"]
    assert bot.post("/actions", **call, key="k", cwd="/srv/other", claim=True).status_code == 409


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"now": "2023-11-30T23:30:00"}, "2023-11-30 23:30 UTC"),
        ({"now": "2023-11-30T23:30:00-08:00"}, "2023-11-30 23:30 UTC"),
        ({"now": "2023-11-30T23:30:00", "zone": "Asia/Shanghai"}, "2023-11-30 23:30 CST"),
        ({"now": "2023-11-30T23:30:00Z", "zone": "Asia/Shanghai", "key": "s"}, "2023-12-01 07:30 CST"),
    ],
)
def test_an_outside_task_can_say_what_today_means(bot, given, expected):
    bot.present(session="s")  # which opens it with no goal
    task = Task.objects.get(pk=bot.post("/tasks", goal="Move it to tomorrow", outside=True, **given).json()["id"])
    assert f"{task.local_now:%Y-%m-%d %H:%M %Z}" == expected


@pytest.mark.parametrize("given", [{"outside": False}, {"now": "0001-01-01T00:00:00"}, {"zone": "Nowhere"}])
def test_a_now_that_cannot_be_honoured_is_refused(bot, given):
    answer = bot.post("/tasks", **{"goal": "Tidy up", "outside": True, "now": "2023-11-30T00:00:00"} | given)
    assert (answer.status_code, Task.objects.count()) == (422, 0)
