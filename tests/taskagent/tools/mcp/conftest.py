import json

import pytest

from taskagent.tools.mcp.pool import links_to


@pytest.fixture(autouse=True)
def _close_servers():
    yield
    links_to([])


@pytest.fixture
def configure(db, home):
    return lambda **servers: (home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
