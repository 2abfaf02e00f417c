"""Settings, Tools, Undo: an admin declares which call undoes a call of an MCP server's or an outside agent's tool."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from approvals.arguments import conform
from approvals.errors import Conflict
from approvals.masking import masked
from approvals.models import DeclaredInverse
from approvals.phrases import for_reader
from approvals.values import UNSTORABLE, abridged
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.forms import posted, shown_on, warned_of
from taskagent.pages.inverses.forms import Arguments, DeclarationForm, first_rows
from taskagent.pages.inverses.known import KnownTool, served_tools
from taskagent.pages.tools import Parameter, parameters
from taskagent.tools.config import Config
from taskagent.tools.undo.inverse import declaring
from taskagent.tools.undo.inverse.templates import ARGS, RESULT, NoInverse, needs_result, worked_out

MAX_SHOWN = 4000  # characters of a past call's arguments or result


@dataclass(frozen=True)
class Trial:
    """What a declaration makes of the tool's latest call."""

    args: Mapping[str, Any] | None = None
    problem: str = ""


@for_admins
def edit(request: SignedIn) -> HttpResponse:
    if not (name := _tool_named(request.GET, "tool")):
        return redirect("tools")
    config, stored = Config.current(), DeclaredInverse.objects.filter(tool=name).first()
    served = served_tools(config)
    tool = KnownTool(name, served.get(name))
    inverse_name = _tool_named(request.GET, "inverse") or (stored.inverse_tool if stored else "")
    choices = [one.name for one in served.values() if tool.listed and one.source == tool.listed.source]
    context: dict[str, Any] = {"tool": tool, "stored": stored, "choices": choices, "inverse_name": inverse_name}
    context["sends"] = tool.only_sends(config)
    if inverse_name and tool.listed and inverse_name not in choices:
        context["is_foreign"] = True
    elif inverse_name:
        inverse = KnownTool(inverse_name, served.get(inverse_name) if tool.listed else None)
        if (editor := _editor(request, tool, inverse, stored)) is None:
            if context["sends"]:
                messages.warning(request, _("Saved, but it does not apply while the tool counts as a send."))
            else:
                messages.success(request, _("Saved. It applies to calls that have not started."))
            return redirect("tools")
        context |= editor
    return render(request, "tools/inverse.html", context)


@require_POST
@for_admins
def remove(request: SignedIn) -> HttpResponse:
    with warned_of(request):
        declaring.withdraw(_tool_named(request.POST, "tool"), replaces=request.POST.get("stamp", ""), by=request.user)
        messages.success(request, _("Removed. Calls that have already run can still be undone as their cards said."))
    return redirect("tools")


def _editor(
    request: SignedIn, tool: KnownTool, inverse: KnownTool, stored: DeclaredInverse | None
) -> dict[str, Any] | None:
    """What the page shows once an inverse tool is chosen. None if the declaration has been saved."""
    known = None if inverse.schema is None else _top_level(inverse)
    same = stored if stored and stored.inverse_tool == inverse.name else None
    initial = {"stamp": stored.stamp if stored else "", "leaves": same.leaves if same else ""}
    form = DeclarationForm(posted(request), initial=initial)
    first = None if form.is_bound else list(first_rows(tool, known, same.args if same else None))
    rows = Arguments(posted(request), initial=first, form_kwargs={"parameters": known or {}})
    draft = None if form.is_bound else same
    if form.is_valid() and rows.is_valid():
        with shown_on(form):
            draft = _drafted(tool, inverse, form, rows)
            if "try" not in request.POST:
                _save(request, draft, _schemas(tool, inverse), form, stored)
                return None
    places = dict.fromkeys([*tool.places(ARGS), *tool.places(RESULT)])
    latest = {root: masked(abridged(value, MAX_SHOWN)) for root, value in tool.values.items()}
    trial = _trial(draft, tool, inverse) if draft and tool.latest else None
    return {"form": form, "rows": rows, "inverse": inverse, "places": places, "latest": latest, "trial": trial}


def _drafted(tool: KnownTool, inverse: KnownTool, form: DeclarationForm, rows: Any) -> DeclaredInverse:
    given = [(row.cleaned_data["name"], row.template) for row in rows if row.cleaned_data.get("source")]
    if len(dict(given)) < len(given):
        raise ValidationError(_("An argument is given twice."))
    leaves = form.cleaned_data["leaves"]
    draft = DeclaredInverse(tool=tool.name, inverse_tool=inverse.name, args=dict(given), leaves=leaves)
    declaring.require_fitting(draft, _schemas(tool, inverse))
    return draft


def _save(
    request: SignedIn,
    draft: DeclaredInverse,
    schemas: declaring.Schemas,
    form: DeclarationForm,
    stored: DeclaredInverse | None,
) -> None:
    try:
        declaring.declare(draft, schemas, replaces=form.cleaned_data["stamp"], by=request.user)
    except Conflict as conflict:
        form.data = {"leaves": draft.leaves, "stamp": stored.stamp if stored else ""}
        advice = _("What is saved is shown above. Save again to replace it.")
        raise ValidationError(" ".join([*conflict.messages, advice])) from None


def _trial(draft: DeclaredInverse, tool: KnownTool, inverse: KnownTool) -> Trial:
    if RESULT not in tool.values and needs_result(draft.args):
        return Trial(problem=_("Its result was large, and is no longer kept."))
    try:
        return Trial(masked(abridged(conform(worked_out(draft.args, tool.values), inverse.schema), MAX_SHOWN)))
    except NoInverse as lack:
        return Trial(problem=for_reader(lack.args[0]))
    except ValidationError as error:
        return Trial(problem=masked(" ".join(error.messages)))


def _schemas(tool: KnownTool, inverse: KnownTool) -> declaring.Schemas:
    return declaring.Schemas(tool.schema, tool.result_schema, inverse.schema)


def _top_level(tool: KnownTool) -> dict[str, Parameter]:
    schema = tool.schema or {}
    return {one.name: one for one in parameters(schema) if one.name in schema["properties"]}


def _tool_named(query: QueryDict, field: str) -> str:
    return UNSTORABLE.sub("", query.get(field, "")).strip()[:200]
