from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from approvals.models import Rule
from approvals.rules import delete_rule, move_rule, save_rule
from taskagent import live
from taskagent.pages.access import SignedIn, for_admins, for_operators


class RuleForm(forms.ModelForm[Rule]):
    class Meta:
        model = Rule
        fields = ["name", "tool", "condition", "effect", "risk", "why", "enabled"]
        widgets = {
            "tool": forms.TextInput({"class": "mono", "spellcheck": "false", "autocapitalize": "off"}),
            "condition": forms.Textarea({"rows": 3, "class": "mono", "spellcheck": "false", "autocapitalize": "off"}),
        }


@for_operators
def rules(request: SignedIn) -> HttpResponse:
    return render(request, "rules/rules.html", {"rules": Rule.objects.all()})


@for_admins
def edit(request: SignedIn, pk: int | None = None) -> HttpResponse:
    rule = None if pk is None else get_object_or_404(Rule, pk=pk)
    form = RuleForm(request.POST if request.method == "POST" else None, instance=rule)
    if not form.is_valid():
        return render(request, "rules/edit.html", {"form": form, "rule": rule})
    saved = save_rule(form.instance)
    live.push("rules")
    messages.success(request, _("Saved “%(rule)s”.") % {"rule": saved})
    return redirect("rules")


@require_POST
@for_admins
def change(request: SignedIn, pk: int) -> HttpResponse:
    try:
        _apply(get_object_or_404(Rule, pk=pk), request.POST.get("change", ""))
    except ValidationError as error:
        messages.warning(request, " ".join(error.messages))
    live.push("rules")
    return redirect("rules")


def _apply(rule: Rule, change: str) -> None:
    match change:
        case "up" | "down":
            move_rule(rule, -1 if change == "up" else 1)
        case "on" | "off":
            rule.enabled = change == "on"
            save_rule(rule)
        case "delete":
            delete_rule(rule)
        case _:
            raise BadRequest("The change must be up, down, on, off or delete.")
