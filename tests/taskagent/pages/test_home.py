from taskagent.tools.models import Connection


def ticks(client):
    return [item.is_done for item in client.get("/get-started").context["items"]]


def test_the_checklist_ticks_itself_and_then_makes_way(as_admin, robot, request):
    assert as_admin.get("/").url == "/get-started"
    assert ticks(as_admin) == [False] * 4
    Connection.objects.create(kind="model", name="cheap")
    assert ticks(as_admin) == [True, False, False, False]
    Connection.objects.create(kind="sql", name="sales")
    request.getfixturevalue("operator")
    assert ticks(as_admin) == [True, True, True, False]
    request.getfixturevalue("task")
    assert as_admin.get("/").url == as_admin.get("/get-started").url == "/inbox"


def test_operators_go_to_the_inbox(as_operator):
    assert as_operator.get("/").url == "/inbox"
    assert as_operator.get("/get-started").status_code == 403


def test_the_demo_opens_on_the_inbox(as_admin):
    Connection.objects.create(kind="mailbox", name="demo")
    assert as_admin.get("/").url == "/inbox"


def test_a_decision_comes_first_and_the_checklist_stays_reachable(as_admin, ask):
    ask()
    assert as_admin.get("/").url == "/inbox"
    assert 'href="/get-started"' in as_admin.get("/settings/connections").text
    assert ticks(as_admin) == [False, False, False, True]
