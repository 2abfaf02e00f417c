"""Changing the rules: the editor, the table's buttons, imports and suggestions. A change is backtested first."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from approvals.arguments import changes
from approvals.errors import Conflict
from approvals.models import Effect, Rule, RuleVersion, ToolAlias
from approvals.models.rule import MAX_HOLD
from approvals.rules import editing
from approvals.rules.backtest import Backtest, backtest
from approvals.rules.examples import require_examples_hold
from approvals.rules.files import FIELDS, GROUPS, MAX_BYTES, decode, entry_of, fill, plan_import, stamp_of
from approvals.rules.rulebook import Rulebook
from approvals.rules.suggestions import MIN_APPROVALS, MIN_TASKS, Suggestion, dismiss, suggestions
from taskagent.accounts.models import Account
from taskagent.curation import rule_verbs
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.forms import CODE, MultilineField, find, posted, shown_on, warned_of
from taskagent.pages.rules.trying import TryForm

GONE = "gone:"  # before the name of a deleted group, as the value of a choice


class RuleForm(forms.ModelForm[Rule]):
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    class Meta:
        model = Rule
        fields = FIELDS
        field_classes = {"condition": MultilineField}
        widgets = {
            "tool": forms.TextInput(CODE),
            "condition": forms.Textarea({"rows": 4, **CODE}),
            "must_match": forms.Textarea({"rows": 2, "placeholder": "shell rm -r build", **CODE}),
            "must_not_match": forms.Textarea({"rows": 2, "placeholder": 'pay {"amount": 900}', **CODE}),
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["approvers"].empty_label = _("Any operator")  # type: ignore[attr-defined]
        self.fields["escalate_to"].empty_label = _("Nobody")  # type: ignore[attr-defined]
        for name in ("quorum", "expiry_hours", "escalation_hours"):
            self.fields[name].widget.attrs["min"] = 1
        self.fields["hold_seconds"].required = False
        self.fields["hold_seconds"].widget.attrs["max"] = MAX_HOLD
        for name in GROUPS:
            if (value := str(self[name].value())).startswith(GONE):
                self._offer_as_gone(name, value)

    def _offer_as_gone(self, name: str, value: str) -> None:
        """Keeps a deleted group chosen, but unsavable. Otherwise the browser would choose “Any operator”."""
        field, group = self.fields[name], {"name": value.removeprefix(GONE)}
        field.widget.choices = [(value, _("%(name)s (no longer exists)") % group), *field.widget.choices]
        field.error_messages["invalid_choice"] = _("This group no longer exists. Choose who takes its place.")

    def clean_hold_seconds(self) -> int:
        return int(self.cleaned_data["hold_seconds"] or 0)

    def full_clean(self) -> None:
        super().full_clean()
        if self.is_bound and not self.errors:
            try:
                require_examples_hold(self.instance)
            except forms.ValidationError as error:
                self.add_error(None, error)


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
        """Puts the file's text in the text field, since a browser does not keep a chosen file for the next step."""
        if file := self.cleaned_data.get("file"):
            self.cleaned_data["text"] = decode(file.read(MAX_BYTES + 1))
            self.data = {**{name: self.data.get(name) for name in self.data}, "text": self.cleaned_data["text"]}


@for_admins
def edit(request: SignedIn, pk: int | None = None) -> HttpResponse:
    if request.method != "POST":
        return _open_editor(request, pk)
    form = _bound(request, pk)
    if pk and not form.instance.pk:
        form.add_error(None, _("Someone else has deleted this rule. Save again to add it as a new one."))
    if not form.is_valid():
        return _page(request, form)
    forecast = _forecast(form.instance)
    if not _is_confirmed(request, forecast["backtest"]):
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
    rulebook = Rulebook.current().redrafted(editing.with_rule(editing.all_rules(), form.instance))
    return render(request, "rules/attempt.html", {"attempt": trying.attempt(rulebook), "trying": trying})


@for_admins
def import_file(request: SignedIn) -> HttpResponse:
    form = ImportForm(posted(request), request.FILES or None)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with shown_on(form):
            text, prune = form.cleaned_data["text"], form.cleaned_data["prune"]
            plan = plan_import(text, editing.all_rules(), prune=prune)
            context |= {"plan": plan, "backtest": backtest(plan.rules)}
            if "apply" in request.POST and _is_confirmed(request, context["backtest"]):
                rule_verbs.import_rules(text, request.user, prune=prune, seen=request.POST["apply"])
                messages.success(request, _("The rules were imported."))
                return redirect("rules")
    return render(request, "rules/import.html", context)


@require_POST
@for_admins
def change(request: SignedIn, pk: int) -> HttpResponse:
    """Moves, switches or deletes a rule.

    It asks first if that eases terms, or a past action would have gone otherwise.
    """
    rule = get_object_or_404(Rule, pk=pk)
    with warned_of(request):
        draft, verb = _drafted(request, rule)
        result = backtest(draft)
        if (result.changed or result.easings) and not ("apply" in request.POST and _is_confirmed(request, result)):
            context = {"rule": rule, "change": request.POST["change"], "backtest": result}
            return render(request, "rules/change.html", context)
        verb(rule, request.user)
    return redirect("rules")


@require_POST
@for_admins
def remove_alias(request: SignedIn, pk: int) -> HttpResponse:
    if alias := ToolAlias.objects.filter(pk=pk).first():
        rule_verbs.remove_alias(alias, request.user)
    return redirect("rules")


@for_admins
def suggested(request: SignedIn) -> HttpResponse:
    found = suggestions(task_lookup="action__step__task")
    if request.method != "POST":
        context = {"suggestions": found, "approvals": MIN_APPROVALS, "tasks": MIN_TASKS}
        return render(request, "rules/suggestions.html", context)
    with warned_of(request):
        _answer_suggestion(request, next((one for one in found if one.key == request.POST.get("key")), None))
    return redirect("suggestions")


def _cautions(rule: Rule) -> list[str]:
    """Warnings about a rule that is valid, but would leave calls waiting with the people that there are today."""
    if rule.effect != Effect.ASK:
        return []
    people = Account.objects.operators()
    count = (people.filter(groups=rule.approvers_id) if rule.approvers_id else people).count()
    numbers = {"quorum": rule.quorum, "count": count}
    found = []
    if count < rule.quorum:
        found.append(_("The quorum of %(quorum)d cannot be reached: %(count)d may approve.") % numbers)
    elif count == rule.quorum and not rule.requester_may_approve:
        found.append(_("The quorum of %(quorum)d cannot be reached when an approver is the requester.") % numbers)
    if rule.escalate_to_id and rule.escalation_hours >= rule.expiry_hours:
        found.append(_("Calls expire before they escalate."))
    return found


def _open_editor(request: SignedIn, pk: int | None) -> HttpResponse:
    rule = get_object_or_404(Rule, pk=pk) if pk else Rule()
    initial = {"seen": stamp_of(rule)}
    if "version" not in request.GET:
        return _page(request, RuleForm(instance=rule, initial=initial), cautions=_cautions(rule))
    if not (version := find(RuleVersion.objects.all(), request.GET["version"])):
        raise Http404
    initial |= _restore(request, rule, version)
    return _page(request, RuleForm(instance=rule, initial=initial), version=version, **_forecast(rule))


def _restore(request: SignedIn, rule: Rule, version: RuleVersion) -> dict[str, str]:
    """Fills the rule from an old version, as a draft. Returns the form's values for groups that no longer exist."""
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
    """Whether the draft is valid but for its name, which trying it does not need."""
    if form.errors.pop("name", None):
        form.instance.name = form.data.get("name") or _("This draft")
    return not form.errors


def _forecast(rule: Rule) -> dict[str, Any]:
    return {"backtest": backtest(editing.with_rule(editing.all_rules(), rule)), "cautions": _cautions(rule)}


def _save(request: SignedIn, form: RuleForm) -> HttpResponse:
    rule = rule_verbs.save(form.instance, request.user, seen=form.cleaned_data["seen"])
    messages.success(request, _("Saved “%(rule)s”.") % {"rule": rule})
    for caution in _cautions(rule):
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


def _is_confirmed(request: HttpRequest, backtest: Backtest) -> bool:
    """Whether the change needs no confirmation, or has the tick in rules/backtest.html."""
    return not backtest.needs_confirmation or request.POST.get("confirmation") == backtest.confirmation


def _drafted(request: SignedIn, rule: Rule) -> tuple[list[Rule], Callable[[Rule, Account], None]]:
    """The table as the change would leave it, and the verb that makes the change."""
    rules = editing.all_rules()
    match request.POST.get("change"):
        case "up" | "down" as direction:
            places = -1 if direction == "up" else 1
            return editing.with_rule_moved(rules, rule, places), partial(rule_verbs.move, places=places)
        case "on" | "off" as state:
            enabled = state == "on"
            return editing.with_rule_switched(rules, rule, enabled=enabled), partial(rule_verbs.switch, enabled=enabled)
        case "delete":
            editing.require_deletable(rule)
            return editing.without_rule(rules, rule), rule_verbs.delete
    raise BadRequest("The change must be up, down, on, off or delete.")


def _answer_suggestion(request: SignedIn, suggestion: Suggestion | None) -> None:
    if suggestion is None:
        raise Conflict(_("That is no longer suggested."))
    if "dismiss" in request.POST:
        dismiss(suggestion, request.user)
        messages.success(request, _("It will not be suggested again."))
    else:
        rule = rule_verbs.adopt(suggestion, request.user, seen=request.POST.get("seen", ""))
        messages.success(request, _("Saved “%(rule)s”.") % {"rule": rule})
