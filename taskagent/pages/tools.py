from collections import defaultdict
from dataclasses import dataclass

from django.http import HttpResponse
from django.shortcuts import render

from approvals.rulebook import Rulebook
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.connections.outlook import Outlook, outlook_for
from taskagent.pages.connections.parameters import Parameter, parameters
from taskagent.tools.ask_person import ASK_PERSON
from taskagent.tools.catalogue import available_tools
from taskagent.tools.mcp import mcp_problems
from taskagent.tools.tool import Tool


@dataclass(frozen=True)
class Row:
    tool: Tool
    parameters: list[Parameter]
    outlook: Outlook | None  # None for a question, which no rule decides


@for_operators
def tools(request: SignedIn) -> HttpResponse:
    rulebook, sources = Rulebook.current(), defaultdict(list)
    for tool in (*available_tools().values(), ASK_PERSON):
        outlook = None if tool is ASK_PERSON else outlook_for(tool, rulebook)
        sources[tool.source].append(Row(tool, parameters(tool.schema), outlook))
    return render(request, "tools/tools.html", {"sources": list(sources.items()), "problems": mcp_problems()})
