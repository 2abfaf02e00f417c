import pytest

from taskagent.accounts.tokens import issue_token
from taskagent.tasks.models import Task
from tests.driving import run, start


def test_a_task_from_goal_to_review(api, model, operator):
    model.play("Forty-two.")
    created = api(operator, "/tasks", {"goal": "Count", "constraints": ["No guessing"], "task_type": "sums"}).json()
    path = f"/tasks/{created['id']}"
    assert (created["status"], created["result"]) == ("queued", None)
    assert api(operator, f"{path}/review", {"accepted": True}).status_code == 409
    run(Task.objects.get())
    task = api(operator, f"{path}/review", {"accepted": True}).json()
    assert (task["result"], task["accepted"], task["usage"]["model_calls"]) == ("Forty-two.", True, 1)
    assert "No guessing" in model.prompts[0]
    events = api(operator, f"{path}/events?after=1").json()["items"]
    assert [(event["seq"], event["kind"]) for event in events] == [(2, "replied"), (3, "ended"), (4, "reviewed")]


def test_an_agent_sees_and_cancels_only_its_own(api, robot, task):
    own = api(robot, "/tasks", {"goal": "Mine"}).json()["id"]
    assert [item["id"] for item in api(robot, "/tasks").json()["items"]] == [own]
    for path, body in (("", None), ("/events", None), ("/cancel", {})):
        assert api(robot, f"/tasks/{task.pk}{path}", body).status_code == 404
    assert api(robot, f"/tasks/{own}/cancel", {}).json()["status"] == "cancelled"
    assert api(robot, f"/tasks/{own}/review", {"accepted": False}).status_code == 403


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"goal": " \n"}, "empty"),
        ({"goal": "x" * 20_001}, "20000"),
        ({"goal": "a\0"}, "NUL"),
        ({"goal": "x", "agent": "nobody"}, "no agent named nobody"),
        ({"goal": "x", "max_steps": 0}, "max_steps"),
        ({"goal": "x", "constraint": ["misspelt"]}, "constraint"),
    ],
)
def test_bad_input_names_its_cause(api, operator, body, cause):
    response = api(operator, "/tasks", body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_an_absurd_id_is_merely_absent(api, operator):
    assert api(operator, f"/tasks/{10**30}").status_code == 404


def test_a_finished_task_is_continued_or_run_again(api, model, operator):
    path = f"/tasks/{api(operator, '/tasks', {'goal': 'Count'}).json()['id']}"
    assert api(operator, f"{path}/reply", {"message": "And?"}).status_code == 409
    task = run(Task.objects.get())
    assert api(operator, f"{path}/reply", {"message": "And?"}).json()["follows"] == task.pk
    assert api(operator, f"{path}/again", {}).json()["goal"] == "Count"


def test_an_owned_tokens_tasks_are_its_owners(client, robot, operator):
    headers = {"Authorization": f"Bearer {issue_token(robot)}"}
    robot.tokens.update(owner=operator)
    created = client.post("/api/v1/tasks", {"goal": "Count"}, "application/json", headers=headers).json()
    assert client.get(f"/api/v1/tasks/{created['id']}", headers=headers).json()["requester"] == "otto"


def test_a_review_can_refuse_to_overturn_another_persons_verdict(api, model, operator, teammate):
    model.play("Forty-two.")
    path = f"/tasks/{start(operator).pk}/review"
    assert api(operator, path, {"accepted": False}).status_code == 200
    assert api(operator, path, {"accepted": True, "replace": False}).json()["accepted"] is True
    assert api(teammate, path, {"accepted": True, "replace": False}).status_code == 200
    refusal = api(teammate, path, {"accepted": False, "replace": False})
    assert (refusal.status_code, Task.objects.get().accepted) == (409, True)
    assert f"{operator} has already accepted" in refusal.json()["detail"]
    assert api(teammate, path, {"accepted": False}).json()["accepted"] is False
