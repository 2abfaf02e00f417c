import json
import subprocess
import sys
from pathlib import Path

import mcp
import pytest

from taskagent.integrations.client import Client
from taskagent.integrations.gateway.server import Gateway
from taskagent.integrations.gateway.upstream import Upstream, read_servers

FILESYSTEM = Path(__file__).parents[2] / "node_modules/.bin/mcp-server-filesystem"
GIT = {"command": str(Path(sys.executable).with_name("mcp-server-git"))}


class Repository:
    def __init__(self, path):
        self.path = path
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Example")
        self.git("config", "user.email", "agent@example.com")
        self.git("commit", "--allow-empty", "--message=First")

    def git(self, *words):
        return subprocess.run(["git", *words], cwd=self.path, check=True, capture_output=True, text=True).stdout

    def args(self, **more):
        return {"repo_path": str(self.path), **more}

    @property
    def branches(self):
        return self.git("branch", "--format=%(refname:short)").split()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def repository(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    return tmp_path_factory.mktemp("shelf")


@pytest.fixture
def folder(shelf, key):
    """A new folder that both filesystem servers may use."""
    if not FILESYSTEM.exists():
        pytest.skip("needs the filesystem server: npm ci --prefix tests")
    (shelf / key).mkdir()
    return shelf / key


@pytest.fixture(scope="session")
def upstream(tmp_path_factory, shelf):
    servers = {"git": GIT}
    if FILESYSTEM.exists():
        servers |= dict.fromkeys(["files", "more files"], {"command": str(FILESYSTEM), "args": [str(shelf)]})  # noqa: RUF024
    config = tmp_path_factory.mktemp("gateway") / "mcp.json"
    config.write_text(json.dumps({"mcpServers": servers}))
    upstream = Upstream(read_servers(config, []))
    for link in upstream.links:
        link._session.settled.wait()  # on a busy machine, for longer than a listing would
    yield upstream
    upstream.close()


@pytest.fixture
def gateway(upstream, agent_env):
    def make(hold=60, url=None, **options):
        return Gateway(Client(url, patience=0 if url else 30), upstream, hold=hold, **options)

    return make


@pytest.fixture
def connect(gateway):
    """The official client, speaking JSON-RPC to a gateway in this process."""
    return lambda **options: mcp.Client(gateway(**options).mcp, mode="legacy")
