import pytest

from approvals.models import Rule
from approvals.rules.editing import save_rule
from taskagent.accounts.models import Token
from taskagent.accounts.people import ensure_account
from taskagent.accounts.tokens import issue_token

YES = {"decision": "approve", "revision": 1}


def shell(command, key="one", **fields):
    return {"key": key, "tool": "shell", "args": {"command": command}, **fields}


@pytest.fixture
def path(api, robot):
    return f"/actions/{api(robot, '/actions', shell('rm -r build')).json()['id']}"


def test_an_outside_call_from_asking_to_its_outcome(api, robot, operator, path):
    assert api(robot, f"{path}/claim", {}).status_code == 409
    api(operator, f"{path}/decision", YES | {"args": {"command": "rm -r build/tmp"}})
    assert api(robot, f"{path}/outcome", {"ok": True}).status_code == 409
    claimed = api(robot, f"{path}/claim", {}).json()
    assert (claimed["status"], claimed["revision"], claimed["args"]) == ("running", 2, {"command": "rm -r build/tmp"})
    assert api(robot, f"{path}/claim", {}).status_code == 409
    for _ in range(2):
        assert api(robot, f"{path}/outcome", {"ok": True, "result": "a\0b"}).json()["status"] == "succeeded"
    assert api(robot, f"{path}/outcome", {"ok": False}).status_code == 409
    assert api(robot, f"/tasks/{claimed['task']}").json()["status"] == "succeeded"


def test_a_key_names_one_call_of_one_caller(api, robot, operator, path):
    api(operator, f"{path}/decision", YES | {"args": {"command": "rm -r other"}})
    assert f"/actions/{api(robot, '/actions', shell('rm -r build')).json()['id']}" == path
    assert api(robot, "/actions", shell("rm -r dist")).status_code == 409
    assert api(operator, "/actions", shell("rm -r dist")).status_code == 200


def test_rules_settle_at_once_and_are_checked_again_at_the_claim(api, robot):
    read = api(robot, "/actions", shell("ls")).json()
    save_rule(Rule(name="No shell", tool="shell", effect="deny", why="Not today."))
    denied = api(robot, "/actions", shell("pwd", "two")).json()
    assert (read["status"], denied["status"], denied["comment"]) == ("approved", "rejected", "Not today.")
    assert api(robot, f"/actions/{read['id']}/claim", {}).status_code == 409
    assert api(robot, f"/actions/{read['id']}").json()["status"] == "rejected"


def test_calls_are_grouped_in_an_outside_task(api, robot):
    task = api(robot, "/tasks", {"goal": "Tidy up", "outside": True}).json()["id"]
    action = api(robot, "/actions", shell("rm -r build", task=task)).json()
    assert api(robot, f"/tasks/{task}").json()["status"] == "waiting"
    api(robot, f"/tasks/{task}/finish", {"ok": True, "result": "Left it."})
    assert api(robot, f"/actions/{action['id']}").json()["status"] == "cancelled"
    assert api(robot, "/actions", shell("ls", "two", task=task)).status_code == 409


def test_who_may_do_what(api, robot, operator, path):
    stranger = ensure_account("stranger", "agent")
    assert api(None, path).status_code == 401
    assert api(stranger, path).status_code == 404
    assert api(stranger, "/actions").json()["items"] == []
    assert api(robot, f"{path}/decision", YES).status_code == 403
    assert api(operator, f"{path}/decision", YES).status_code == 200
    assert api(operator, f"{path}/claim", {}).status_code == 403


def test_tokens_are_stored_hashed(robot):
    assert issue_token(robot)[8:] not in str(list(Token.objects.values()))


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"key": ', 422, "not valid JSON"),
        ("[]", 422, "object"),
        ({"key": "k", "args": {}}, 422, "tool: Field required"),
        ('{"key": "k", "tool": "t", "args": {"a": NaN}}', 422, "not finite"),
        ('{"key": "k", "tool": "t", "args": {"a": ' + "[" * 50 + "]" * 50 + "}}", 422, "nested"),
        ("[" * 50_000, 422, "nested"),
        (shell("ls", key="a\0"), 422, "NUL"),
        (shell("x" * 1_100_000), 413, "1 MB"),
        (shell("x" * 5_000_000), 413, "4 MB"),
        (shell("ls", input_schema={"required": ["cwd"]}), 422, "cwd"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_cause(api, robot, body, status, cause):
    response = api(robot, "/actions", body)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert api(robot, "/tasks").json()["items"] == []


def test_lists_page_newest_first_in_a_fixed_number_of_queries(api, robot, client, django_assert_num_queries):
    ids = [api(robot, "/actions", shell("ls", str(key))).json()["id"] for key in range(5)]
    headers = {"Authorization": f"Bearer {issue_token(robot)}"}
    with django_assert_num_queries(6):  # the token and its first use; actions, revisions, records and undos
        first = client.get("/api/v1/actions?limit=3", headers=headers).json()
    second = api(robot, f"/actions?limit=3&before={first['next']}").json()
    assert ([item["id"] for item in first["items"] + second["items"]], second["next"]) == (ids[::-1], None)


def test_a_long_poll_gives_up_with_the_action_still_pending(api, robot, path):
    assert api(robot, f"{path}?wait=0.05").json()["status"] == "pending"
