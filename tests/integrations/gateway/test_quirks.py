import mcp
import pytest
from mcp.shared.exceptions import MCPError

from taskagent.integrations.client import Client
from taskagent.integrations.gateway import server
from taskagent.integrations.gateway.upstream import Upstream, read_servers
from tests.desk import Desk

pytestmark = pytest.mark.anyio


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, includeTools=["update_card", "get_*", "关闭工单"])


@pytest.fixture
def upstream(desk):
    upstream = Upstream(read_servers(desk.config, []))
    upstream.instructions(60)
    yield upstream
    upstream.close()


async def test_a_server_with_quirks(connect, desk, person):
    change = {"id": "C-4", "title": "Leaking tap"}
    async with connect(hold=0) as agent:
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
        assert "Card ids start with C." in agent.instructions
        with pytest.raises(MCPError, match="no tool named"):
            await agent.call_tool("desk__read_wages", {})
        assert (await agent.call_tool("desk__get_bare", {})).structured_content == {"open": 3}
        await agent.call_tool("desk__update_card", change)
        person.approve()
        await agent.call_tool("desk__update_card", change)
    assert sum(name.startswith("desk") for name in tools) == 5
    assert sum("关闭工单" in (tool.description or "") for tool in tools.values()) == 1
    assert desk.calls == [{}, change]


async def test_a_late_servers_instructions_go_with_its_first_tool(upstream, agent_env, monkeypatch):
    monkeypatch.setattr(upstream, "instructions", lambda seconds: {})
    async with mcp.Client(server.Gateway(Client(), upstream, hold=0).mcp) as agent:
        described = ["Card ids start" in (tool.description or "") for tool in (await agent.list_tools()).tools]
    assert (described[0], sum(described)) == (True, 1)
