"""The snippets that put an outside agent behind the gate."""

import json
from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _

PYTHON = '''\
from taskagent_client import Client

client = Client({url})


@client.gate
def send_greeting(to: str) -> str:
    """Sends a greeting."""
    return "Hello, " + to


print(send_greeting("ada@example.com"))'''

CLAUDE_CODE = """\
export TASKAGENT_URL={url}
taskagent hook claude-code --settings"""

LANGCHAIN = """\
from langchain.agents import create_agent
from taskagent.integrations.langchain import Gate

agent = create_agent(model, tools, middleware=[Gate(url={url})])"""

OPENAI_AGENTS = """\
from taskagent.integrations.openai_agents import GatedAgent

agent = GatedAgent(name="Assistant", tools=tools, gate=dict(url={url}))"""

PYDANTIC_AI = """\
from pydantic_ai import Agent
from taskagent.integrations.pydantic_ai import Gate

agent = Agent(model, tools=tools, capabilities=[Gate(url={url})])"""


@dataclass(frozen=True)
class WayIn:
    slug: str
    name: str
    advice: str
    snippet: str


def ways_in() -> list[WayIn]:
    url = json.dumps(settings.PUBLIC_URL)
    python = _("Save the client file beside your code, and decorate each tool. There is nothing to install.")
    hook = _("Run “pip install .” in a clone of taskagent. Then this prints the hooks for ~/.claude/settings.json.")
    gateway = _(
        "Run “pip install .” in a clone of taskagent. Move your MCP servers' entries to servers.json, "
        "and give your MCP client this one in their place, with the token filled in."
    )
    return [
        WayIn("python", "Python", python, PYTHON.format(url=url)),
        WayIn("claude-code", "Claude Code", hook, CLAUDE_CODE.format(url=url)),
        WayIn("mcp", _("Any MCP client"), gateway, _gateway_entry()),
        _framework("langchain", "LangChain, LangGraph", LANGCHAIN.format(url=url)),
        _framework("openai-agents", "OpenAI Agents SDK", OPENAI_AGENTS.format(url=url)),
        _framework("pydantic-ai", "Pydantic AI", PYDANTIC_AI.format(url=url)),
    ]


def _framework(extra: str, name: str, snippet: str) -> WayIn:
    advice = _("Run “pip install '.[%(extra)s]'” in a clone of taskagent. Then change the line that makes your agent.")
    return WayIn(extra, name, advice % {"extra": extra}, snippet)


def _gateway_entry() -> str:
    """MCP clients do not pass their own environment on."""
    env = {"TASKAGENT_URL": settings.PUBLIC_URL, "TASKAGENT_TOKEN": "ta_..."}
    entry = {"command": "taskagent", "args": ["gateway", "/path/to/servers.json"], "env": env}
    return json.dumps({"mcpServers": {"taskagent": entry}}, indent=2)
