import json
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from taskagent.tasks.models import Worker
from taskagent.tools.connections.editing import PROBES
from taskagent.tools.models import Connection, seal
from tests.scripted import Fault
from tests.server import free_port


def doctor():
    output = StringIO()
    try:
        call_command("doctor", stdout=output)
    except SystemExit as stop:
        return stop.code, output.getvalue()
    return 0, output.getvalue()


def test_every_kind_of_connection_has_a_probe():
    assert set(PROBES) == set(Connection.Kind)


@pytest.mark.usefixtures("db", "ledger")
def test_a_healthy_installation_passes(model, settings):
    settings.MODEL_OPTIONS = {"input_price": "1", "output_price": "4"}
    Worker.objects.create(name="one", seen_at=timezone.now())
    Connection.objects.create(kind="mailbox", name="demo")
    code, output = doctor()
    subjects = ["Data folder", "Database", "Broker", "Writes", "Retention", "Undo", "Workers", "Model"]
    subjects += ["MCP server ledger", "Demo mailbox demo", "Late work"]
    assert [line.partition(":")[0] for line in output.splitlines()] == [f"ok    {subject}" for subject in subjects]
    assert (code, len(model.requests)) == (0, 1)


@pytest.mark.usefixtures("db")
def test_each_fault_has_a_line_and_no_credential_shows(settings, home, model):
    settings.REDIS_URL = f"redis://:sesame-one@127.0.0.1:{free_port()}"
    settings.MODEL_KEY = "sesame-two"
    model.play(Fault(400, message="Bad key\nsesame-two"))
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {"odd": {}}}))
    options = {"host": "127.0.0.1", "port": free_port(), "security": "none"}
    Connection.objects.create(kind="smtp", name="mail", options=options, sealed=seal({"password": "sesame-three"}))
    code, output = doctor()
    subjects = ["Broker", "Workers", "Model", "MCP", "Mail server mail"]
    assert [line.partition(":")[0] for line in output.splitlines() if line.startswith("FAIL")] == [
        f"FAIL  {subject}" for subject in subjects
    ]
    assert code == 1
    assert "sesame" not in output


@pytest.mark.parametrize(("content", "words"), [(b"", "migrations to run"), (b"rubbish" * 100, "Restore a backup")])
def test_a_database_that_cannot_be_used_is_explained(move_to, content, words):
    (move_to("new") / "taskagent.sqlite3").write_bytes(content)
    code, output = doctor()
    assert code == 1
    assert words in output


@pytest.mark.usefixtures("db")
def test_an_interrupted_restore_is_noticed(home):
    (home / "restore.unfinished").touch()
    assert "was interrupted" in doctor()[1]


@pytest.mark.usefixtures("db")
def test_it_states_the_retention_in_force(settings):
    settings.RETENTION_DAYS = 90
    assert "Retention: Ended tasks are kept for 90 days, and audit entries for ever." in doctor()[1]
