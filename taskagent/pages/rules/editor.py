from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from approvals import rule_drafts
from approvals.arguments import changes
from approvals.backtest import backtest
from approvals.errors import Conflict
from approvals.models import Rule, RuleVersion
from approvals.rule_entries import entry_of, fill, stamp_of
from approvals.rulebook import Rulebook
from approvals.rules import save_rule
from taskagent import live
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.refusals import shown_on
from taskagent.pages.rules.confirming import is_confirmed
from taskagent.pages.rules.form import GONE, RuleForm, cautions
from taskagent.pages.rules.trying import TryForm


@for_admins
def edit(request: SignedIn, pk: int | None = None) -> HttpResponse:
    if request.method != "POST":
        return _open(request, pk)
    form = _bound(request, pk)
    if pk and not form.instance.pk:
        form.add_error(None, _("Someone else has deleted this rule. Save again to add it as a new one."))
    if not form.is_valid():
        return _page(request, form)
    forecast = _forecast(form.instance)
    if not is_confirmed(request, forecast["backtest"]):
        form.add_error(None, _("Not saved yet: this makes the rules less strict. Confirm it below."))
        return _page(request, form, **forecast)
    with shown_on(form):
        try:
            return _save(request, form)
        except Conflict as conflict:
            return _collision(request, form, conflict, forecast)
    return _page(request, form, **forecast)


@require_POST
@for_admins
def forecast(request: SignedIn, pk: int | None = None) -> HttpResponse:
    form = _bound(request, pk)
    return render(request, "rules/forecast.html", _forecast(form.instance) if _is_testable(form) else {"form": form})


@require_POST
@for_admins
def try_draft(request: SignedIn, pk: int | None = None) -> HttpResponse:
    form, trying = _bound(request, pk), TryForm(request.POST)
    if not _is_testable(form):
        return render(request, "rules/forecast.html", {"form": form})
    rulebook = Rulebook.current().redrafted(rule_drafts.with_rule(rule_drafts.table(), form.instance))
    return render(request, "rules/attempt.html", {"attempt": trying.attempt(rulebook), "trying": trying})


def _open(request: SignedIn, pk: int | None) -> HttpResponse:
    rule = get_object_or_404(Rule, pk=pk) if pk else Rule()
    initial = {"seen": stamp_of(rule)}
    if "version" not in request.GET:
        return _page(request, RuleForm(instance=rule, initial=initial), cautions=cautions(rule))
    version = _version(request)
    initial |= _restore(request, rule, version)
    return _page(request, RuleForm(instance=rule, initial=initial), version=version, **_forecast(rule))


def _version(request: SignedIn) -> RuleVersion:
    with suppress(ValueError):
        return get_object_or_404(RuleVersion, pk=int(request.GET["version"]))
    raise Http404


def _restore(request: SignedIn, rule: Rule, version: RuleVersion) -> dict[str, str]:
    """An old version is only a draft, checked like any other. Returns the form's values for groups that are gone."""
    gone = {}
    for name, value in (entry_of(Rule()) | version.entry).items():
        try:
            fill(rule, {name: value})
        except ValidationError as error:
            messages.warning(request, " ".join(error.messages))
            gone[name] = GONE + value
    return gone


def _bound(request: SignedIn, pk: int | None) -> RuleForm:
    return RuleForm(request.POST, instance=Rule.objects.filter(pk=pk).first() if pk else None)


def _is_testable(form: RuleForm) -> bool:
    """A draft can be tried before it has a name."""
    if form.errors.pop("name", None):
        form.instance.name = form.data.get("name") or _("This draft")
    return not form.errors


def _forecast(rule: Rule) -> dict[str, Any]:
    return {"backtest": backtest(rule_drafts.with_rule(rule_drafts.table(), rule)), "cautions": cautions(rule)}


def _save(request: SignedIn, form: RuleForm) -> HttpResponse:
    rule = save_rule(form.instance, request.user, seen=form.cleaned_data["seen"])
    live.push("rules")
    messages.success(request, _("Saved “%(rule)s”.") % {"rule": rule})
    for caution in cautions(rule):
        messages.warning(request, caution)
    return redirect("rules")


def _collision(request: SignedIn, form: RuleForm, conflict: Conflict, forecast: dict[str, Any]) -> HttpResponse:
    """Shows what the other admin did. Saving again then overwrites it knowingly."""
    stored = get_object_or_404(Rule, pk=form.instance.pk)
    theirs = changes(entry_of(stored), entry_of(form.instance))
    form.data = request.POST.dict() | {"seen": stamp_of(stored)}
    form.add_error(None, conflict)
    latest = RuleVersion.objects.filter(rule_id=stored.pk, change=RuleVersion.Change.EDITED).last()
    return _page(request, form, collision={"differences": theirs, "latest": latest}, **forecast)


def _page(request: SignedIn, form: RuleForm, **context: Any) -> HttpResponse:
    rule = form.instance if form.instance.pk else None
    trying = TryForm()
    for field in trying.fields.values():
        field.widget.attrs["form"] = "trial"  # or Enter in the try-it box would save the draft
    return render(request, "rules/edit.html", {"form": form, "rule": rule, "trying": trying, **context})
