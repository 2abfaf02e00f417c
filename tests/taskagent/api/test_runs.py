import json

import pytest

from memory.models import Run

STEP = {"tool": "renew_loan", "args": {"loan": "L-7"}}
RUN = {"goal": "Renew loan L-7", "accepted": True, "steps": [STEP]}


def test_only_an_admin_records_runs(api, operator):
    assert api(operator, "/runs", RUN).status_code == 403
    assert not Run.objects.exists()


def test_the_same_run_is_stored_once_and_its_verdict_can_change(api, admin):
    first = api(admin, "/runs", RUN).json()
    Run.objects.update(is_pending=False)
    assert api(admin, "/runs", RUN).json() == first == {"id": first["id"], "accepted": True, "not_compiled": ""}
    assert not Run.objects.get().is_pending
    assert api(admin, "/runs", RUN | {"accepted": False}).json() == first | {"accepted": False}
    assert Run.objects.get().is_pending


@pytest.mark.parametrize(
    ("one", "other", "tasks"),
    [
        ({"now": "2031-03-01T09:00"}, {"now": "2031-03-01T23:30-08:00", "goal": "renew  LOAN L-7"}, 1),
        ({"now": "2031-03-01T09:00"}, {"now": "2031-03-02T09:00"}, 2),
        ({"task": 1}, {"task": "1", "goal": "Extend L-7"}, 1),
        ({"task": "a"}, {"task": "b"}, 2),
    ],
)
def test_which_runs_are_of_one_task(api, admin, one, other, tasks):
    for fields in (one, other):
        api(admin, "/runs", RUN | fields)
    keys = Run.objects.values_list("task_key", flat=True)
    assert (len(keys), len(set(keys))) == (2, tasks)


def test_errors_become_text_and_calls_are_classified(api, admin):
    steps = [
        {"tool": "get_loan", "args": {}, "error": None, "result": [float("nan"), "\0"]},
        {"tool": "get_loan", "args": {}, "error": {"code": 404}, "read_only": False},
        STEP | {"error": False},
    ]
    api(admin, "/runs", RUN | {"steps": steps})
    stored = json.loads(Run.objects.get().content)["steps"]
    assert [(step["error"], step["read_only"]) for step in stored] == [
        ("", True),
        ('{"code": 404}', False),
        ("", False),
    ]
    assert stored[0]["result"] == ["nan", "\ufffd"]


def test_the_answer_says_why_a_run_is_not_compiled(api, admin):
    answer = api(admin, "/runs", RUN | {"steps": [STEP | {"args": {"password": "hunter2"}}]})
    assert "secret" in answer.json()["not_compiled"]
    assert "hunter2" not in Run.objects.get().content


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"goal": " "}, 422, "goal"),
        ({"goal": "a\0"}, 422, "NUL"),
        ({"now": "soon"}, 422, "now"),
        ({"steps": [{"tool": "x"}]}, 422, "steps.0.args"),
        ({"steps": [STEP] * 501}, 422, "500"),
        ({"steps": [STEP | {"args": json.loads('{"a":' * 40 + "1" + "}" * 40)}]}, 422, "nested"),
        ({"steps": [STEP | {"result": "x" * 2_000_000}]}, 413, "2 million"),
    ],
)
def test_a_bad_run_is_refused_with_its_cause(api, admin, fields, status, cause):
    answer = api(admin, "/runs", RUN | fields)
    assert (answer.status_code, Run.objects.count()) == (status, 0)
    assert cause in answer.json()["detail"]
