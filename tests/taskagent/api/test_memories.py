from memory.models import Memory
from taskagent.accounts.tokens import issue_token

FACT = {"kind": "fact", "text": "Refunds above 500 need a manager"}


def test_only_an_admin_adds_and_a_repeat_gives_the_same_one(api, admin, operator):
    assert api(operator, "/memories", FACT).status_code == 403
    first, second = (api(admin, "/memories", FACT).json() for _ in range(2))
    assert (first["id"], first["status"]) == (second["id"], "active")


def test_recall_gives_what_is_related_and_nothing_else(api, admin, robot):
    api(admin, "/memories", FACT)
    assert [item["text"] for item in api(robot, "/recall?q=refund+an+order").json()["items"]] == [FACT["text"]]
    assert api(robot, "/recall?q=rotate+certificates").json()["items"] == []


def test_an_agent_does_not_see_other_peoples_memories(api, operator, robot):
    Memory.objects.create(kind="preference", text="Otto's own", owner=operator)
    assert len(api(operator, "/memories?kind=preference").json()["items"]) == 1
    assert api(robot, "/memories").json()["items"] == []


def test_an_admin_edits_retires_and_deletes(api, client, admin, operator):
    path = f"/memories/{api(admin, '/memories', FACT).json()['id']}"
    headers = {"Authorization": f"Bearer {issue_token(admin)}"}
    edited = client.patch(f"/api/v1{path}", {"pinned": True}, "application/json", headers=headers).json()
    assert (edited["pinned"], edited["text"]) == (True, FACT["text"])
    assert api(operator, f"{path}/retire", {}).status_code == 403
    assert api(admin, f"{path}/retire", {}).json()["status"] == "retired"
    assert client.delete(f"/api/v1{path}", headers=headers).status_code == 204
    assert api(admin, path).status_code == 404
