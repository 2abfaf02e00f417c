import fcntl
import socket
import subprocess

import pytest

from approvals.analysis import Facts, Kind
from taskagent.tools.connections import sandbox
from taskagent.tools.connections.shell import probe
from taskagent.tools.errors import ToolError


@pytest.fixture
def shell(connect, call):
    if not sandbox.available():
        pytest.skip("The shell tool needs Linux 6.2 or later with Landlock.")
    connect("shell", "shell")
    return lambda command: call("shell", command=command)


def test_it_works_on_the_files_of_the_task(shell, folder):
    for name in ("in/a.txt", "old.txt", "workspace/shared.txt"):
        folder.write(name, b"b\na\n")
    result = shell("sort in/a.txt | tee sorted.txt workspace/shared.txt; rm old.txt; echo oops >/dev/stderr; exit 3")
    assert (result["exit_code"], result["stdout"], result["stderr"]) == (3, "a\nb\n", "oops\n")
    assert (result["saved"], result["deleted"]) == (["sorted.txt"], ["old.txt"])
    assert folder.read("sorted.txt") == folder.read("workspace/shared.txt") == b"a\nb\n"


def test_our_files_are_out_of_reach(shell, home, folder):
    (decoy := home / "decoy.key").write_text("private")
    for command in (f"cat {decoy}", "cat workspace/../decoy.key", f"ln {decoy} workspace/a", f": > {decoy}"):
        result = shell(command)
        assert (result["exit_code"], result["stdout"]) == (1, "")
    shell(f"ln -s {decoy} link")
    assert (folder.names(), decoy.read_text()) == ([], "private")


def test_environments_are_out_of_reach(shell, monkeypatch):
    monkeypatch.setenv("DECOY", "private")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as neighbour:
        result = shell(f"env; cat /proc/{neighbour.pid}/environ")
    assert "DECOY" not in result["stdout"]
    assert "Permission denied" in result["stderr"]


def test_there_is_no_network(shell):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "not permitted" in shell(f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}")["stderr"]


def test_what_was_granted_as_a_read_cannot_write(shell, propose, folder):
    result = propose("shell", command="touch a workspace/a").run(Facts.of(Kind.READ))
    assert result["stderr"].count("Permission denied") == 2
    assert not folder.exists("workspace/a")


def test_nothing_outlives_the_command(shell, home):
    shell("exec 9> workspace/lock; flock 9; set -m; sleep 600 & setsid sleep 600 & echo started")
    with (home / "workspace/lock").open() as lock:
        assert fcntl.flock(lock, fcntl.LOCK_EX) is None  # Blocks while any of them lives.


def test_limits(shell, connect):
    result = shell("seq 100000; truncate -s 26M big")
    assert (len(result["stdout"]), result["truncated"]) == (100_000, True)
    assert "25 MB" in result["not_saved"][0]
    with pytest.raises(ToolError, match="after printing 20 MB"):
        shell("yes")
    connect("shell", "shell", seconds=0.2)
    with pytest.raises(ToolError, match=r"stopped after 0\.2 seconds"):
        shell("sleep 600")


def test_probing(shell, connect):
    assert "Commands run" in probe(connect("shell", "shell"))


def test_nothing_runs_where_it_cannot_be_confined(connect, propose, monkeypatch):
    connect("shell", "shell")
    monkeypatch.setattr(sandbox, "available", lambda: False)
    with pytest.raises(ToolError, match="cannot be confined"):
        propose("shell", command="true")
