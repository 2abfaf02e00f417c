"""The try-it box: what the rules make of a call, which is never run."""

from dataclasses import dataclass, replace
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from approvals.analysis import Call, Facts
from approvals.analysis.facts import Extent
from approvals.concerns.concern import ConcernKind
from approvals.rules.examples import PLAIN_ARGUMENTS, supposed_scrutiny, supposed_width, written_call
from approvals.rules.overrides import examine
from approvals.rules.rulebook import NOBODY, Rulebook, Trial, Verdict
from approvals.sources.source import Origin
from taskagent.pages import descriptions
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import CODE, MultilineField, posted, shown_on
from taskagent.tasks.engine.gate.propose import propose
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.catalogue import available_tools
from taskagent.tools.config import Config
from taskagent.tools.folder import Folder
from taskagent.tools.undo.inverse.promise import with_inverse

NO_TASK = Folder(task_id=0)
ORIGINS = {
    Origin.GOAL.value: _("The goal"),
    Origin.PERSON.value: _("A person"),
    Origin.MEMORY.value: _("A memory"),
    Origin.FIELD.value: _("A field of a result"),
    Origin.TEXT.value: _("The text of a result"),
    Origin.NONE.value: _("Nowhere"),
}
EXTENTS = {
    "": _("As its tool says"),
    Extent.WHOLLY.value: _("Wholly"),
    Extent.PARTLY.value: _("Partly"),
    Extent.NOT.value: _("Not at all"),
}


@dataclass(frozen=True)
class Attempt:
    facts: dict[str, Any]
    verdict: Verdict
    passed_over: list[Trial]
    problem: str  # why the tool could not look at the call itself
    supposed: dict[str, Any]  # `sources` and `concerns`, as a condition sees them

    @property
    def effects(self) -> list[str]:
        return descriptions.effects(self.facts)

    @property
    def named(self) -> dict[str, list[str]]:
        return descriptions.named(self.facts)


class TryForm(forms.Form):
    prefix = "try"
    use_required_attribute = False

    tool = forms.CharField(label=_("Tool to try"), max_length=200, initial="shell", widget=forms.TextInput(CODE))
    text = MultilineField(
        label=_("Command, query or arguments"),
        help_text=_("A command for shell, a query for sql, or JSON for any tool. Nothing is run."),
        required=False,
        max_length=100_000,
        widget=forms.Textarea({"rows": 2, **CODE}),
    )
    agent = forms.CharField(label=_("Agent"), required=False, max_length=100)
    requester = forms.CharField(label=_("Requester"), required=False, max_length=100)
    task_type = forms.CharField(label=_("Task type"), required=False, max_length=100)
    sources = forms.ChoiceField(label=_("Its values came from"), choices=ORIGINS.items(), required=False)
    concerns = forms.MultipleChoiceField(
        label=_("Concerns"), choices=ConcernKind.choices, required=False, widget=forms.CheckboxSelectMultiple
    )
    rows = forms.IntegerField(label=_("Rows that it changes"), required=False, min_value=0)
    share = forms.FloatField(label=_("Their share of the table, from 0 to 1"), required=False, min_value=0, max_value=1)
    undo = forms.ChoiceField(label=_("It can be undone"), choices=EXTENTS.items(), required=False)

    def clean_tool(self) -> str:
        if self.cleaned_data["tool"] == ASK_PERSON.name:
            raise forms.ValidationError(_("A question always goes to a person."))
        return str(self.cleaned_data["tool"])

    def attempt(self, rulebook: Rulebook) -> Attempt | None:
        if self.is_valid():
            with shown_on(self):
                call = written_call(self.cleaned_data["tool"], self.cleaned_data["text"])
                return _attempt(rulebook, call, self.cleaned_data)
        return None


@for_operators
def try_call(request: SignedIn) -> HttpResponse:
    trying = TryForm(posted(request))
    return render(request, "rules/try.html", {"trying": trying, "attempt": trying.attempt(Rulebook.current())})


def _attempt(rulebook: Rulebook, written: Call, given: dict[str, Any]) -> Attempt:
    call, found, problem = _examined(written)
    found = replace(found, width=supposed_width(given), recorded=Extent(given["undo"] or found.recorded))
    facts, context = found.as_json(), {name: given[name] for name in NOBODY}
    scrutiny = supposed_scrutiny(call, found, given["sources"] or Origin.GOAL, given["concerns"])
    passed_over = [trial for trial in rulebook.trials(call, facts, context, scrutiny) if not trial.matches]
    verdict = rulebook.classify(call, facts, context, scrutiny)
    return Attempt(facts, verdict, passed_over, problem, scrutiny.variables(call.args))


def _examined(call: Call) -> tuple[Call, Facts, str]:
    """The call, its facts and any problem. Our own tools fill in defaults and find facts, as they do for an agent."""
    config = Config.current()
    tools = {} if call.tool in PLAIN_ARGUMENTS else available_tools(config)
    if call.tool not in tools:
        return *examine(call), ""
    proposal = propose(config, tools, call.tool, call.args, NO_TASK)
    if not proposal.problem:
        trusted, facts = examine(proposal.judged_call, None if proposal.is_analysed else proposal.facts)
        promised = with_inverse(
            replace(proposal, facts=replace(facts, recorded=proposal.facts.recorded)), config.inverses
        )
        return trusted, promised.facts, ""
    tool = tools[call.tool]
    return *examine(replace(call, description=tool.description, annotations=tool.annotations)), proposal.problem
