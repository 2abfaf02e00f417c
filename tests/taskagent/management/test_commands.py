import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command

from taskagent.management import base
from tests.driving import pay
from tests.manual import documented


def refusal(done):
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_a_port_in_use_is_named(server):
    with socket.create_server(("127.0.0.1", server.port)):
        assert f"Port {server.port} is in use" in refusal(server.command("serve", "--port", str(server.port)))


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"DATABASE_URL": "postgresql://nobody@127.0.0.1:1/x"}, "database cannot be used"),
        ({"DATABASE_URL": "mysql://127.0.0.1/x"}, "DATABASE_URL"),
        ({"TASKAGENT_PUBLIC_URL": "agents.example.com"}, "TASKAGENT_PUBLIC_URL"),
        ({"TASKAGENT_HOME": "/dev/null/data"}, "data folder"),
        ({"TASKAGENT_WORKER_THREADS": "many"}, "TASKAGENT_WORKER_THREADS"),
        ({}, "REDIS_URL"),
    ],
)
def test_a_bad_setting_is_named(server, env, cause):
    assert cause in refusal(server.command("worker", **env))


def test_commands_that_start_together_share_one_new_folder(bare_server):
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(bare_server.token, ["admin", "agent"]))) == 2
    assert "already has the role admin" in refusal(bare_server.command("token", "admin", "--role", "agent"))


def test_serve_reports_a_broken_mcp_json_and_stops_cleanly(server):
    (server.home / "mcp.json").write_text('{"mcpServers": {:}}')
    process = server.start()
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"POST /api/v1/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
        assert b" 413 " in connection.recv(100)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0
    assert "mcp.json" in server.log
    assert "Traceback" not in server.log


def test_run_follows_a_task_through_its_approval(server, model, ledger, tmp_path):
    server.env |= model.environment | {"TASKAGENT_TOKEN": server.token("operator")}
    assert "No server answers" in refusal(server.command("run", "Pay Ann"))
    server.start()
    (invoice := tmp_path / "invoice #1.txt").write_text("100")
    model.play([pay("ACC-555102"), ("write_file", {"path": "out/receipt.txt", "content": "paid"})], "Paid \x1b[2J.")
    with ThreadPoolExecutor() as pool:
        following = pool.submit(server.command, "run", "Pay Ann", "--attach", invoice, "--output", tmp_path / "got")
        server.decide(server.pending({"id": 1})[0])
    done = following.result()
    assert (done.returncode, done.stdout) == (0, "Paid \ufffd[2J.\n")
    assert "waits for a person" in done.stderr
    assert "  Concern: ACC-555102 is not in the goal" in done.stderr
    assert (tmp_path / "got/out/receipt.txt").read_text() == "paid"
    assert not (tmp_path / "got" / invoice.name).exists()
    model.play([("write_file", {"path": "out/receipt.txt", "content": "again"})], "Written.")
    assert "no team named nobody" in refusal(server.command("run", "Pay Ann", "--team", "nobody"))
    again = server.command("run", "Write a receipt", "--output", tmp_path / "got")
    assert (again.returncode, again.stdout) == (1, "Written.\n")
    assert "Not saved: out/receipt.txt" in again.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rules_check(transactional_db, tmp_path, capsys, encoding):
    calls = [{"id": name, "tool": "shell", "args": {"command": f"{name} notes"}} for name in ("cat", "rm")]
    file = tmp_path / "calls.jsonl"
    file.write_text("\r\n\r\n".join(map(json.dumps, calls)), encoding)
    call_command("rules", "check", str(file))
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(line["id"], line["effect"]) for line in lines] == [("cat", "allow"), ("rm", "ask")]
    file.write_text('\n{"tool": "shell"}')
    with pytest.raises(CommandError, match="Line 2"):
        call_command("rules", "check", str(file))


def test_commands_are_logged_and_the_export_ends_at_the_verified_head(server):
    token = server.token("admin")
    exported = server.command("audit", "export").stdout
    assert "token.issued" in exported
    assert token not in exported
    head = documented("reference/file-formats.md", "head_of")(exported.splitlines())
    verified = server.command("audit", "verify", "--head", head.upper())
    assert (verified.returncode, verified.stdout) == (0, f"{head}\n")
    refused = server.command("audit", "verify", "--head", "f" * 64)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "No entry has the head" in refused.stderr


def test_what_is_imported_can_be_exported(db, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(base.Command, "prepare", lambda self: None)  # the test database is already migrated
    file = tmp_path / "memories.jsonl"
    file.write_text('{"kind": "fact", "text": "Offices close at six"}\n')
    call_command("memories", "import", str(file))
    assert "Added: 1." in capsys.readouterr().out
    call_command("memories", "export", "--format", "csv")
    assert "fact,Offices close at six,active" in capsys.readouterr().out
