from memory.models import Memory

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
