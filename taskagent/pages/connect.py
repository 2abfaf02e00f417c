"""The page that takes someone from nothing to their own agent's first gated call, with a snippet for each kind."""

import json
from dataclasses import dataclass
from importlib.resources import files

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from taskagent.accounts.models import Token
from taskagent.accounts.tokens import digest, make_agent_token, tokens_managed_by
from taskagent.downloads import download_whole
from taskagent.integrations.claude_code import one_file
from taskagent.integrations.claude_code.command import file_settings
from taskagent.pages import coding_rules
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.forms import posted, shown_on
from taskagent.pages.people.forms import name_field
from taskagent.tasks.models import Step

PYTHON = '''\
from taskagent_client import Client

client = Client({url})


@client.gate
def send_greeting(to: str) -> str:
    """Sends a greeting."""
    return "Hello, " + to


print(send_greeting("ada@example.com"))'''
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
class Integration:
    slug: str
    name: str
    advice: str
    snippet: str


class ConnectForm(forms.Form):
    name = name_field(
        gettext_lazy("Agent's name"), gettext_lazy("Such as report-bot. The inbox shows it beside each call.")
    )


def integrations() -> list[Integration]:
    url = json.dumps(settings.PUBLIC_URL)
    python = _("Save the client file beside your code, and decorate each tool. There is nothing to install.")
    hook = _(
        "Save the hook as %(place)s. It needs only Python 3.9 or later. Merge these settings into "
        "~/.claude/settings.json, and start Claude Code with TASKAGENT_TOKEN set."
    ) % {"place": one_file.PLACE}
    gateway = _(
        "Run “pip install .” in a clone of taskagent. Move your MCP servers' entries to servers.json, "
        "and give your MCP client this one in their place, with the token filled in."
    )
    return [
        Integration("python", "Python", python, PYTHON.format(url=url)),
        Integration("claude-code", "Claude Code", hook, _hook_settings()),
        Integration("mcp", _("Any MCP client"), gateway, _gateway_entry()),
        _framework("langchain", "LangChain, LangGraph", LANGCHAIN.format(url=url)),
        _framework("openai-agents", "OpenAI Agents SDK", OPENAI_AGENTS.format(url=url)),
        _framework("pydantic-ai", "Pydantic AI", PYDANTIC_AI.format(url=url)),
    ]


@for_operators
def connect(request: SignedIn) -> HttpResponse:
    form = ConnectForm(posted(request))
    if form.is_valid():
        with shown_on(form):
            name = form.cleaned_data["name"]
            secret = make_agent_token(request.user, name, name, request.user)
            return _instructions(request, Token.objects.get(digest=digest(secret)), secret)
    return _page(request, form)


@require_POST
@for_admins
def switch_coding_rules(request: SignedIn) -> HttpResponse:
    offer = coding_rules.switch_coding_rules(coding_rules.SwitchForm(request.POST), request.user)
    return _page(request, ConnectForm(), coding=offer, opened="claude-code")


@require_POST
@for_admins
def save_hosts(request: SignedIn) -> HttpResponse:
    offer = coding_rules.save_hosts(coding_rules.HostsForm(request.POST), request.user)
    return _page(request, ConnectForm(), documentation=offer, opened="claude-code")


@for_operators
def connecting(request: SignedIn, pk: int) -> HttpResponse:
    return _instructions(request, get_object_or_404(tokens_managed_by(request.user), pk=pk))


@for_operators
def client_file(request: SignedIn) -> HttpResponse:
    source = files("taskagent.integrations").joinpath("client.py").read_bytes()
    return download_whole(source, "taskagent_client.py", "text/x-python; charset=utf-8")


@for_operators
def hook_download(request: SignedIn) -> HttpResponse:
    return download_whole(one_file.hook_file(), one_file.NAME, "application/octet-stream")


def _page(request: SignedIn, form: ConnectForm, **context: object) -> HttpResponse:
    context = {"form": form, "integrations": integrations(), **coding_rules.offers(), **context}
    return render(request, "connect/connect.html", context)


def _hook_settings() -> str:
    """With a line for each event, so that it fits a screen."""
    hooks = file_settings(one_file.PLACE)["hooks"]
    lines = ",\n".join(f"    {json.dumps(event)}: {json.dumps(entry)}" for event, entry in hooks.items())
    env = json.dumps({"TASKAGENT_URL": settings.PUBLIC_URL})
    return f'{{\n  "env": {env},\n  "hooks": {{\n{lines}\n  }}\n}}'


def _framework(extra: str, name: str, snippet: str) -> Integration:
    advice = _("Run “pip install '.[%(extra)s]'” in a clone of taskagent. Then change the line that makes your agent.")
    return Integration(extra, name, advice % {"extra": extra}, snippet)


def _gateway_entry() -> str:
    """The gateway as an entry of mcp.json. It has its own `env`, since MCP clients do not pass theirs on."""
    env = {"TASKAGENT_URL": settings.PUBLIC_URL, "TASKAGENT_TOKEN": "ta_..."}
    entry = {"command": "taskagent", "args": ["gateway", "/path/to/servers.json"], "env": env}
    return json.dumps({"mcpServers": {"taskagent": entry}}, indent=2)


def _instructions(request: SignedIn, token: Token, secret: str = "") -> HttpResponse:
    context = {"token": token, "secret": secret, "first_call": _first_call(token), "public_url": settings.PUBLIC_URL}
    ways = {"integrations": integrations(), "opened": "python", **coding_rules.offers()}
    return render(request, "connect/connecting.html", context | ways)


def _first_call(token: Token) -> Step | None:
    """The agent's first call since this token was made and used."""
    if not token.last_used_at:
        return None
    steps = Step.objects.filter(caller=token.account, action__created_at__gte=token.created_at)
    return steps.select_related("action").order_by("pk").first()
