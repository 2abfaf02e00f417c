import json

from taskagent.tools.models import Connection

URL = "/settings/connections"


def test_it_says_that_there_is_no_model(as_admin):
    assert "No model yet." in as_admin.get(URL).text


def test_it_says_what_the_environment_supplies(as_admin, add, model):
    assert "<strong>scripted at 127.0.0.1" in as_admin.get(URL).text
    add("model", name="strong", model="large", url=model.url, input_price="3", output_price="15")
    page = as_admin.get(URL).text
    assert "3 in and 15 out" in page
    assert "Uses the other tier's model." in page


def test_the_files_servers_stand_beside_the_saved_ones(as_admin, ledger, home):
    servers = {"ledger": ledger.entry, "empty": {}, "gone": {"command": str(home / "absent"), "args": ["fictional"]}}
    (home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    paused = Connection.objects.create(kind="mcp", name="paused", options={**ledger.entry, "disabled": True})
    response = as_admin.get(URL)
    rows = [(row.name, row.connection, bool(row.problem), row.tool_count > 0) for row in response.context["servers"]]
    assert rows == [("gone", None, True, False), ("ledger", None, False, True), ("paused", paused, False, False)]
    assert "needs either a command or a url" in response.text
    assert "fictional" not in response.text
