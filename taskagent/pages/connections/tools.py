from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from approvals.models import Override
from approvals.overrides import remove_override, set_override
from approvals.rulebook import Rulebook
from approvals.values import require_storable
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.connections.outlook import Outlook, outlook_for
from taskagent.pages.connections.parameters import Parameter, parameters
from taskagent.pages.refusals import warned_of
from taskagent.tools.ask_person import ASK_PERSON
from taskagent.tools.catalogue import available_tools
from taskagent.tools.mcp import mcp_problems
from taskagent.tools.tool import Tool


@dataclass(frozen=True)
class Row:
    tool: Tool
    parameters: list[Parameter]
    outlook: Outlook | None  # None for a question, which no rule decides
    overrides: list[Override]


@for_operators
def tools(request: SignedIn) -> HttpResponse:
    rulebook, overrides, sources = Rulebook.current(), list(Override.objects.all()), defaultdict(list)
    for tool in available_tools().values():
        overruled = [one for one in overrides if fnmatchcase(tool.name, one.tool)]
        outlook = outlook_for(tool, rulebook, overruled)
        sources[tool.source].append(Row(tool, parameters(tool.schema), outlook, overruled))
    sources[ASK_PERSON.source].append(Row(ASK_PERSON, parameters(ASK_PERSON.schema), None, []))
    context = {"sources": list(sources.items()), "overrides": overrides, "treatments": Override.Treatment.choices}
    return render(request, "tools/tools.html", context | {"problems": mcp_problems()})


@require_POST
@for_admins
def overrule(request: SignedIn) -> HttpResponse:
    """Without a treatment, the override is removed."""
    tool, treatment = request.POST.get("tool", "").strip(), request.POST.get("treatment")
    with warned_of(request):
        require_storable(tool, "tool")
        if treatment:
            set_override(tool, treatment, request.user)
        else:
            remove_override(tool, request.user)
        messages.success(request, _("Saved. It applies to calls from now on."))
    return redirect("tools")
