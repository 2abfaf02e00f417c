from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals import rule_drafts
from approvals.backtest import backtest
from approvals.rule_files import MAX_BYTES, decode, export_rules
from approvals.rule_import import plan_import
from approvals.rules import import_rules
from taskagent import live
from taskagent.downloads import download_whole
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.forms import CODE
from taskagent.pages.refusals import shown_on
from taskagent.pages.rules.confirming import is_confirmed


class ImportForm(forms.Form):
    file = forms.FileField(label=gettext_lazy("YAML file"), required=False)
    text = forms.CharField(
        label=gettext_lazy("Or its text"), required=False, strip=False, widget=forms.Textarea({"rows": 10, **CODE})
    )
    prune = forms.BooleanField(
        label=gettext_lazy("Delete the rules that the file leaves out"),
        help_text=gettext_lazy("Shipped rules are always kept."),
        required=False,
    )

    def clean(self) -> None:
        """A browser does not keep a chosen file, so its text takes its place for the next step."""
        if file := self.cleaned_data.get("file"):
            self.cleaned_data["text"] = decode(file.read(MAX_BYTES + 1))
            self.data = {**{name: self.data.get(name) for name in self.data}, "text": self.cleaned_data["text"]}


@for_operators
def export(request: SignedIn) -> HttpResponse:
    return download_whole(export_rules(rule_drafts.table()), "rules.yaml", "application/yaml; charset=utf-8")


@for_admins
def import_file(request: SignedIn) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with shown_on(form):
            text, prune = form.cleaned_data["text"], form.cleaned_data["prune"]
            plan = plan_import(text, rule_drafts.table(), prune=prune)
            context |= {"plan": plan, "backtest": backtest(plan.rules)}
            if "apply" in request.POST and is_confirmed(request, context["backtest"]):
                import_rules(text, request.user, prune=prune, seen=request.POST["apply"])
                live.push("rules")
                messages.success(request, _("The rules were imported."))
                return redirect("rules")
    return render(request, "rules/import.html", context)
