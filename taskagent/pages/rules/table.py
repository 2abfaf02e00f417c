from collections.abc import Callable
from functools import partial

from django.core.exceptions import BadRequest
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from approvals import renames, rule_drafts
from approvals.backtest import backtest
from approvals.models import Rule, ToolAlias
from approvals.rules import delete_rule, move_rule, require_deletable, switch_rule
from taskagent import live
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.refusals import warned_of
from taskagent.pages.rules.confirming import is_confirmed


@for_operators
def rules(request: SignedIn) -> HttpResponse:
    table = rule_drafts.table()
    return render(request, "rules/rules.html", {"rules": table, "extended": renames.extended_guards(table)})


@require_POST
@for_admins
def change(request: SignedIn, pk: int) -> HttpResponse:
    """It is made at once, unless it eases terms or a past action would have gone otherwise. That is shown first."""
    rule = get_object_or_404(Rule, pk=pk)
    with warned_of(request):
        draft, apply = _drafted(request, rule)
        result = backtest(draft)
        if (result.changed or result.easings) and not ("apply" in request.POST and is_confirmed(request, result)):
            context = {"rule": rule, "change": request.POST["change"], "backtest": result}
            return render(request, "rules/change.html", context)
        apply()
    live.push("rules")
    return redirect("rules")


@require_POST
@for_admins
def remove_alias(request: SignedIn, pk: int) -> HttpResponse:
    if alias := ToolAlias.objects.filter(pk=pk).first():
        renames.remove_alias(alias, request.user)
        live.push("rules")
    return redirect("rules")


def _drafted(request: SignedIn, rule: Rule) -> tuple[list[Rule], Callable[[], None]]:
    """The table as the change would leave it, and what makes the change."""
    rules, by = rule_drafts.table(), request.user
    match request.POST.get("change"):
        case "up" | "down" as direction:
            places = -1 if direction == "up" else 1
            return rule_drafts.moved(rules, rule, places), partial(move_rule, rule, places, by)
        case "on" | "off" as state:
            enabled = state == "on"
            return rule_drafts.switched(rules, rule, enabled=enabled), partial(switch_rule, rule, by, enabled=enabled)
        case "delete":
            require_deletable(rule)
            return rule_drafts.without(rules, rule), partial(delete_rule, rule, by)
    raise BadRequest("The change must be up, down, on, off or delete.")
