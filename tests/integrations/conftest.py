"""One live server for all of these tests. Never stop it, and undo any change to its rules."""

import re
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import pytest

from taskagent.accounts.tokens import issue_token
from taskagent.integrations.client import Client
from tests.server import Server, free_port, until

DOCS = Path(__file__).parents[2] / "docs"

# One process makes them all, since each start of Django takes a second or more.
MAKE_TOKENS = """
from taskagent.accounts.permissions import ensure_account
from taskagent.accounts.tokens import issue_token
for role in ("agent", "operator", "admin"):
    print("token", role, issue_token(ensure_account(role, role)))
"""


class Person:
    """An operator at the inbox, who sees only the actions presented since the test began."""

    def __init__(self, server):
        self.server = server
        self.since = max((action["id"] for action in server.api("/actions?limit=1")["items"]), default=0)
        self.leaving = threading.Event()
        self.thread = None

    def actions(self, status=None):
        """Oldest first."""
        found = self.server.api("/actions?limit=30" + (f"&status={status}" if status else ""))["items"]
        return [action for action in reversed(found) if action["id"] > self.since]

    def pending(self, count=1):
        """Waits until that many are."""
        return until(lambda: len(found := self.actions("pending")) >= count and found)

    def approve(self, action=None, **fields):
        """With `args`, it is an edit. With no action, it waits for one."""
        return self.server.decide(action or self.pending()[0], **fields)

    def reject(self, action=None, comment="Not today."):
        return self.server.decide(action or self.pending()[0], "reject", comment=comment)

    def take_back(self, action):
        return self.server.api(f"/actions/{action['id']}/take-back", {})

    def will(self, decide):
        """Calls `decide(action)` in the background on each pending call, not on questions, until the test ends."""

        def watch():
            while not self.leaving.wait(0.05):
                for action in self.actions("pending"):
                    if action["tool"] != "ask_person":
                        decide(action)

        self.thread = threading.Thread(target=watch, daemon=True)
        self.thread.start()

    def leave(self):
        self.leaving.set()
        if self.thread:
            self.thread.join()


@pytest.fixture(scope="session")
def live(tmp_path_factory, prepared_database):
    """A started `Server`, with the tokens "agent", "operator" and "admin" at hand."""
    with Server(tmp_path_factory.mktemp("live") / "home") as server:
        shutil.copy(prepared_database, server.home)
        made = server.command("shell", "-c", MAKE_TOKENS)
        server.tokens = dict(re.findall(r"^token (\w+) (\S+)$", made.stdout, re.MULTILINE))
        server.env["TASKAGENT_API_WAITING_CALLS"] = "10000"  # tests leave calls waiting
        server.start()
        yield server


@pytest.fixture
def agent_env(live, monkeypatch):
    """Sets the two variables that every way in reads, and returns them."""
    env = {"TASKAGENT_URL": live.url, "TASKAGENT_TOKEN": live.token("agent")}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    return env


@pytest.fixture
def at_cap(agent_env, live_server, transactional_db, rules, robot, settings, monkeypatch):
    """Points the two variables at a server in this process, with a token that may have no call waiting."""
    settings.API_WAITING_CALLS = 0
    monkeypatch.setenv("TASKAGENT_URL", live_server.url)
    monkeypatch.setenv("TASKAGENT_TOKEN", issue_token(robot))


@pytest.fixture
def gate_client(agent_env):
    return Client()


@pytest.fixture
def person(live):
    person = Person(live)
    yield person
    person.leave()


@pytest.fixture
def rule(live, key):
    """`rule(tool, effect, risk, hold)` puts a rule first until the test ends."""

    def change(*statements):
        with closing(sqlite3.connect(live.home / "taskagent.sqlite3", timeout=30)) as database, database:
            for statement, values in statements:
                database.execute(statement, values)
            database.execute("INSERT INTO approvals_configchange VALUES (abs(random() % 1000000000))")  # a new version

    def put(tool, effect, risk="medium", hold=0):
        name = f"{key}{effect}{hold}"
        change(
            ("UPDATE approvals_rule SET enabled = 0 WHERE name LIKE ? AND tool = ?", (f"{key}{effect}%", tool)),
            ("CREATE TEMP TABLE copy AS SELECT * FROM approvals_rule WHERE shipped_as = 'rest'", ()),
            ("UPDATE copy SET id = NULL, shipped_as = '', position = 0, name = ?, tool = ?", (name, tool)),
            ("UPDATE copy SET effect = ?, risk = ?, hold_seconds = ?", (effect, risk, hold)),
            ("INSERT INTO approvals_rule SELECT * FROM copy", ()),
        )

    yield put
    change(("UPDATE approvals_rule SET enabled = 0 WHERE name LIKE ?", (f"{key}%",)))


@pytest.fixture
def key():
    """A key or session that no other test has used."""
    return uuid4().hex


@pytest.fixture
def dead_url():
    """A loopback address where nothing listens."""
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture
def snippets():
    """`snippets("page.md", "json")` lists a doc's code blocks in that language."""

    def read(page, language="python"):
        return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)

    return read


@pytest.fixture
def run_snippets(snippets, agent_env):
    """Runs a doc's Python blocks (those with `containing`) in order, among the given names, and returns the names."""

    def run(page, containing="", **names):
        blocks = [block for block in snippets(page) if containing in block]
        assert blocks, f"{page} has no such snippet"
        for block in blocks:
            exec(compile(block, page, "exec"), names)
        return names

    return run
