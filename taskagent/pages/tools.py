"""Settings, Tools: each tool's parameters, what the rules will do with it, and admins' overrides."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from approvals.arguments import resolve
from approvals.models import DeclaredInverse, Override
from approvals.rules.overrides import remove_override, set_override
from approvals.values import require_storable
from bounded.schemas import Schema
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.forms import warned_of
from taskagent.pages.rules.rule_preview import RulePreview, preview_rules
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.catalogue import available_tools
from taskagent.tools.config import Config
from taskagent.tools.mcp.pool import mcp_problems
from taskagent.tools.tool import Tool

MAX_DEPTH = 3  # A schema can refer to itself.


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    is_required: bool
    schema: Schema


@dataclass(frozen=True)
class Row:
    tool: Tool
    parameters: list[Parameter]
    preview: RulePreview | None  # None for a question, which no rule decides
    overrides: list[Override]
    declared: DeclaredInverse | None = None


def parameters(schema: Schema) -> list[Parameter]:
    return list(_within(schema, schema, "", MAX_DEPTH))


@for_operators
def tools(request: SignedIn) -> HttpResponse:
    config = Config.current()
    rulebook, overrides, sources = config.rulebook, config.rulebook.overrides, defaultdict(list)
    inverses = {one.tool: one for one in DeclaredInverse.objects.all()}
    for tool in available_tools(config).values():
        overruled = [one for one in overrides if fnmatchcase(tool.name, one.tool)]
        preview = preview_rules(tool, rulebook, overruled)
        sources[tool.source].append(Row(tool, parameters(tool.schema), preview, overruled, inverses.get(tool.name)))
    sources[ASK_PERSON.source].append(Row(ASK_PERSON, parameters(ASK_PERSON.schema), None, []))
    context = {"sources": list(sources.items()), "overrides": overrides, "treatments": Override.Treatment.choices}
    context |= {"inverses": list(inverses.values()), "problems": mcp_problems(config)}
    return render(request, "tools/tools.html", context)


@require_POST
@for_admins
def overrule(request: SignedIn) -> HttpResponse:
    """Sets a tool's override, or removes it if no treatment is sent."""
    tool, treatment = request.POST.get("tool", "").strip(), request.POST.get("treatment")
    with warned_of(request):
        require_storable(tool, "tool")
        if treatment:
            set_override(tool, treatment, request.user)
        else:
            remove_override(tool, request.user)
        messages.success(request, _("Saved. It applies to calls from now on."))
    return redirect("tools")


def _within(schema: Schema, root: Schema, prefix: str, depth: int) -> Iterator[Parameter]:
    for name, written in schema.get("properties", {}).items() if depth else ():
        part = resolve(written, root)
        yield Parameter(prefix + name, _type(part, root, MAX_DEPTH), name in schema.get("required", ()), part)
        yield from _within(part, root, f"{prefix}{name}.", depth - 1)
        yield from _within(resolve(part.get("items"), root), root, f"{prefix}{name}[].", depth - 1)


def _type(schema: Schema, root: Schema, depth: int) -> str:
    words = {
        "string": _("text"),
        "integer": _("whole number"),
        "number": _("number"),
        "boolean": _("yes or no"),
        "array": _("list"),
        "object": _("object"),
        "null": _("nothing"),
    }
    match schema:
        case {"type": "array", "items": items} if depth:
            return _("list (%s)") % _type(resolve(items, root), root, depth - 1)
        case {"type": str(name)}:
            return words.get(name, name)
        case {"type": list(names)}:
            return _(" or ").join(words.get(name, str(name)) for name in names)
        case {"anyOf": list(parts)} | {"oneOf": list(parts)} if depth:
            return _(" or ").join(_type(resolve(part, root), root, depth - 1) for part in parts)
    return _("any value")
