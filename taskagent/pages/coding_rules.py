"""What the Connect page offers for a coding agent: the coding rules, and the hosts of documentation."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.models import Effect, Rule
from approvals.rules import documentation, editing
from approvals.rules.backtest import Backtest, backtest
from approvals.rules.examples import example_call, lines_of
from approvals.rules.files import stamp_of
from taskagent.accounts.models import Account, Role
from taskagent.curation import rule_verbs
from taskagent.pages.forms import CODE, shown_on

MAX_EXAMPLES = 6
MAX_ADMINS = 5


class SwitchForm(forms.Form):
    seen = forms.CharField(widget=forms.HiddenInput)
    off = forms.BooleanField(required=False)
    confirmation = forms.CharField(required=False)


class HostsForm(SwitchForm):
    hosts = forms.CharField(
        label=gettext_lazy("Hosts, one on each line"),
        help_text=gettext_lazy("List only hosts that you trust: Claude reads their pages, and they see its requests."),
        required=False,
        max_length=5000,
        widget=forms.Textarea({"rows": 6, **CODE}),
    )


@dataclass
class Offer:
    """Some shipped rules, with the form that switches them."""

    rules: list[Rule]
    form: SwitchForm = field(default_factory=SwitchForm)
    warning: Backtest | None = None  # what must be confirmed first
    is_saved: bool = False

    @property
    def stamp(self) -> str:
        return stamp_of(*self.rules)

    @property
    def is_on(self) -> bool:
        return all(rule.enabled for rule in self.rules)

    @property
    def is_off(self) -> bool:
        return not any(rule.enabled for rule in self.rules)

    @property
    def with_examples(self) -> list[tuple[Rule, list[str]]]:
        return [(rule, _examples(rule)) for rule in self.rules]

    @property
    def hosts(self) -> list[str] | None:
        """None if the rule has become something else, which only the rule editor can show."""
        is_plain = self.rules and (self.rules[0].effect, self.rules[0].tool) == (Effect.ALLOW, "WebFetch")
        return documentation.hosts_of(self.rules[0]) if is_plain else None


def offers() -> dict[str, Any]:
    admins = Account.objects.operators().filter(role=Role.ADMIN).order_by("name")[:MAX_ADMINS]
    return {"coding": _coding_offer(), "documentation": _hosts_offer(), "admins": admins}


def switch_coding_rules(form: SwitchForm, by: Account) -> Offer:
    offer = _coding_offer()
    if form.is_valid():
        with shown_on(form):
            drafts = [_switched(rule, enabled=not form.cleaned_data["off"]) for rule in offer.rules]
            if _save(offer, drafts, form, by):
                offer = _coding_offer()
                offer.is_saved = True
    offer.form = form
    return offer


def save_hosts(form: HostsForm, by: Account) -> Offer:
    offer = _hosts_offer()
    if form.is_valid():
        with shown_on(form):
            if _save(offer, [_drafted_hosts(offer, form)], form, by):
                offer = _hosts_offer()
                offer.is_saved = True
                return offer
    offer.form = form
    return offer


def _coding_offer() -> Offer:
    return Offer(editing.shipped_set("coding"))


def _hosts_offer() -> Offer:
    offer = Offer(editing.shipped_set("documentation"))
    offer.form = HostsForm(initial={"hosts": "\n".join(offer.hosts or [])})
    return offer


def _drafted_hosts(offer: Offer, form: HostsForm) -> Rule:
    if offer.hosts is None:
        raise ValidationError(_("Someone else has rewritten this rule."))
    if form.cleaned_data["off"]:
        return _switched(offer.rules[0], enabled=False)
    if not (hosts := documentation.read_hosts(form.cleaned_data["hosts"])):
        raise ValidationError(_("List at least one host."))
    return documentation.with_hosts(offer.rules[0], hosts)


def _switched(rule: Rule, *, enabled: bool) -> Rule:
    return editing.with_rule_switched([rule], rule, enabled=enabled)[0]


def _save(offer: Offer, drafts: list[Rule], form: SwitchForm, by: Account) -> bool:
    """Saves the drafts, unless their backtest has a warning that the form does not confirm."""
    table = editing.all_rules()
    for draft in drafts:
        table = editing.with_rule(table, draft)
    result = backtest(table)
    is_current = form.cleaned_data["seen"] == offer.stamp  # otherwise the verb refuses, and there is nothing to confirm
    if is_current and result.needs_confirmation and form.cleaned_data["confirmation"] != result.confirmation:
        offer.warning = result
        return False
    try:
        rule_verbs.save_together(drafts, by, seen=form.cleaned_data["seen"])
    except ValidationError as error:  # it may name a field of the rule, which this form lacks
        raise ValidationError(error.messages) from None
    return True


def _examples(rule: Rule) -> list[str]:
    """Calls that the rule must match, in short."""
    found = []
    for line in lines_of(rule.must_match)[:MAX_EXAMPLES]:
        with suppress(ValidationError):
            call = example_call(line)[0]
            found.append(str(call.args.get("command") or f"{call.tool} {next(iter(call.args.values()), '')}"))
    return found
