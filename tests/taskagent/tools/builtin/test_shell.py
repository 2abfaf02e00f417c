import fcntl
import shlex
import shutil
import socket
import subprocess

import pytest

from approvals.analysis import Facts, Kind
from taskagent.tools.connections import sandbox
from taskagent.tools.connections.shell import PATH, probe
from taskagent.tools.errors import NoAnswer, ToolError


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


@pytest.fixture
def python(shell):
    if not shutil.which("python3", path=PATH):
        pytest.skip("needs the system's Python")
    return lambda source: shell(f"python3 -c {shlex.quote(source)}")


ATTEMPTS = """
from socket import *
for kind in SOCK_DGRAM, SOCK_DGRAM | SOCK_NONBLOCK, SOCK_RAW, SOCK_SEQPACKET, SOCK_STREAM:
    for send in "one.sendto(b'x', path)", "one.sendmsg([b'x'], [], 0, path)", "one.connect(path); one.send(b'x')":
        try:
            one, other = socketpair(AF_UNIX, kind)
            other.close()
            exec(send)
        except OSError:
            print("refused")
"""


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_SEQPACKET, socket.SOCK_STREAM])
def test_a_unix_socket_outside_is_out_of_reach(python, tmp_path_factory, kind):
    path = str(tmp_path_factory.mktemp("outside") / "s")
    with socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK) as outside:
        outside.bind(path)
        if kind != socket.SOCK_DGRAM:
            outside.listen()
        assert python(f"path = {path!r}{ATTEMPTS}")["stdout"].split() == ["refused"] * 15
        with pytest.raises(BlockingIOError):
            outside.recv(1) if kind == socket.SOCK_DGRAM else outside.accept()


def test_shared_memory_queues_and_others_limits_are_refused(python):
    """No object or process has the id -1, so without the filter these would fail with another error."""
    source = """
import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
for name in "shmat", "shmctl", "msgrcv", "msgctl", "semctl", "prlimit":
    libc[name](-1, 0, 0, 0, 0)
    print(errno.errorcode[ctypes.get_errno()])
"""
    assert python(source)["stdout"].split() == ["EPERM"] * 6


def test_pipes_and_programs_that_talk_to_their_children_work(python, shell):
    source = """
import asyncio, multiprocessing
ours, theirs = multiprocessing.Pipe()
multiprocessing.Process(target=theirs.send, args=["child"]).start()
print(ours.recv(), asyncio.run(asyncio.sleep(0, "loop")))
"""
    assert python(source)["stdout"] == "child loop\n"
    line = "ulimit -n 99; mkfifo p; echo b >p & sort <(echo a) p | tr a-z A-Z; echo 'echo C' >s; chmod +x s; ./s"
    assert shell(line)["stdout"] == "A\nB\nC\n"


def test_what_was_granted_as_a_read_cannot_change_a_files_mode_or_times(shell, propose, folder, home):
    folder.write("workspace/a", b"")
    before = (home / "workspace/a").stat()
    propose("shell", command="chmod 777 workspace/a; touch -cd 2001-01-01 workspace/a").run(Facts.of(Kind.READ))
    after = (home / "workspace/a").stat()
    assert (after.st_mode, after.st_mtime) == (before.st_mode, before.st_mtime)


@pytest.mark.parametrize(("kind", "fault"), [(Kind.READ, ToolError), (Kind.WRITE, NoAnswer)])
def test_a_command_that_could_write_and_was_stopped_has_no_outcome(shell, connect, propose, kind, fault):
    connect("shell", "shell", seconds=0.1)
    with pytest.raises(ToolError, match="stopped") as raised:
        propose("shell", command="echo paid >>workspace/log; sleep 600").run(Facts.of(kind))
    assert raised.type is fault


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
