import json
import shutil
import stat
import subprocess
from dataclasses import replace

import pytest

from approvals.arguments import with_defaults
from taskagent.examples.repository import create_repository
from taskagent.tools.builtin.git import ENVIRONMENT, program
from taskagent.tools.catalogue import available_tools
from taskagent.tools.config import Config
from taskagent.tools.connections import sandbox
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection
from taskagent.tools.tool import Grant
from taskagent.tools.undo.restorers import restorer_of


class Kept:
    """Takes records as the engine would, and undoes the last one."""

    def __init__(self):
        self.records = []

    def __call__(self, record):
        self.records.append(replace(record, content=json.loads(json.dumps(record.content))))

    @property
    def record(self):
        return self.records[-1]

    def plan(self, picked=()):
        return restorer_of(self.record).plan(self.record, picked)

    def fates(self):
        return {item.label.removeprefix("workspace/"): item.fate for item in self.plan().items}

    def conflicts(self):
        return [item.id for item in self.plan().items if item.fate == "conflict"]

    def undo(self, picked=()):
        kept = Kept()
        restorer_of(self.record).restore(self.record, picked, self.plan(picked).digest, kept)
        return kept


class Called(Kept):
    def __init__(self, folder, name, args):
        super().__init__()
        self.tool = available_tools(Config.current())[name]
        self.args = with_defaults(args, self.tool.schema)
        found = self.tool.inspect(self.args, folder)
        self.promise = found.undoability
        facts = replace(found.facts, recorded=self.promise.extent) if self.promise else found.facts
        self.grant = Grant(replace(folder, pinned=found.files), facts.as_json(), found.preview, keep=self)

    def run(self, keep=None):
        self.result = self.tool.run(self.args, replace(self.grant, keep=keep or self))
        return self


@pytest.fixture
def folder(task):
    return Folder(task.pk)


@pytest.fixture
def propose(folder):
    return lambda name, **args: Called(folder, name, args)


@pytest.fixture
def call(propose):
    return lambda name, **args: propose(name, **args).run()


@pytest.fixture
def shell_connection(db):
    if not sandbox.available():
        pytest.skip("The shell tool needs Linux 6.2 or later with Landlock.")
    return Connection.objects.create(kind="shell", name="shell")


@pytest.fixture
def shell(shell_connection, call):
    return lambda command: call("shell", command=command)


@pytest.fixture
def shared(settings, folder):
    """The workspace, with a few files in it."""
    for name in ("a.txt", "b.txt", "docs/c.txt", "docs/deep/d.txt"):
        folder.write(f"workspace/{name}", f"{name} as it was\n".encode())
    return settings.WORKSPACE


@pytest.fixture
def state(settings, folder):
    """All that an undo must bring back."""

    def described(path):
        mode = path.lstat().st_mode
        return mode, path.readlink() if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()

    def take():
        paths = [settings.WORKSPACE, *settings.WORKSPACE.rglob("*")]
        return {path: described(path) for path in paths} | {name: folder.read(name) for name in folder.names()}

    return take


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    create_repository(path := tmp_path_factory.mktemp("repository") / "project")
    return path


@pytest.fixture
def project(settings, repository):
    return shutil.copytree(repository, settings.WORKSPACE / "project")


@pytest.fixture
def git(project):
    return lambda *words: subprocess.check_output([program(), *words], cwd=project, env=ENVIRONMENT, text=True).strip()
