"""Starts `taskagent` by forking a process that has already imported it, which is most of a cold start.

The child has a session, an environment and an exit status of its own. It reads the settings anew, so no module that
is imported here may keep a setting that comes from the environment.
"""

import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import django
from django.conf import settings
from django.db import connections
from django.urls import reverse
from django.utils.functional import empty

# None may start a thread on import.
MODULES = """
    cel celery.app.task celery.apps.worker celery.beat celery.worker.consumer cryptography.fernet
    django.core.management django.db.migrations.executor django.db.models filelock genai_prices.data httpx2 jsonschema
    liquid markdown_it matplotlib.backends.backend_agg matplotlib.figure mcp psycopg pydantic_ai.direct
    pydantic_ai.models.openai pydantic_ai.providers.openai redis.asyncio sqlglot uvicorn websockets.server yaml
    openai.resources.chat.chat taskagent.management.commands.demo taskagent.pages.pushes.socket
    taskagent.tools.llm.provider taskagent.tools.mcp.session xlsxwriter
"""


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, args, *, env, stdout, stderr):
        self.args, self.returncode = [str(arg) for arg in args], None
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(_nursery(), [b"."], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        self._line = ours
        ours.send(json.dumps([self.args, env, str(Path.cwd())]).encode())
        self.pid = int(ours.recv(20))

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._line], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._line:
                self.returncode = int(self._line.recv(20))
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)


@cache
def _nursery():
    """It ends when this process does, and the socket with it."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with theirs:
        command = [sys.executable, "-P", __file__]
        _nursery.process = subprocess.Popen(command, env=env, stdin=theirs, stdout=subprocess.DEVNULL)
    return ours


def _load():
    with TemporaryDirectory() as home:
        os.environ.update(DJANGO_SETTINGS_MODULE="taskagent.settings", TASKAGENT_HOME=home)
        django.setup()
        for module in MODULES.split():
            importlib.import_module(module)
        reverse("home")  # imports every view
        importlib.import_module("approvals.scanner").load_rules()


def _forget_settings():
    del sys.modules["taskagent.settings"], connections["default"], connections.settings
    settings._wrapped, connections._settings = empty, None


def _await_a_request():
    """Returns only in a child, with the descriptors of its line and its two outputs."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 3)[1]:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
    os._exit(0)


def _fork_and_report(line):
    """Returns only in the child. The parent stays to tell the test how it ended."""
    if pid := os.fork():
        with suppress(OSError):
            line.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.setsid()
    line.send(b"%d" % os.getpid())


def _become(args, env, folder, outputs):
    for target, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
        os.dup2(descriptor, target)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = args


if __name__ == "__main__":
    gc.disable()
    _load()
    _forget_settings()
    gc.freeze()
    gc.enable()
    line, *outputs = _await_a_request()
    with socket.socket(fileno=line) as line:
        request = json.loads(line.recv(2**20))
        _fork_and_report(line)
    _become(*request, outputs)
    importlib.import_module("taskagent.cli").main()
