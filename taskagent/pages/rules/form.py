from typing import Any

from django import forms
from django.utils.translation import gettext as _

from approvals.models import Effect, Rule
from approvals.rule_entries import FIELDS, GROUPS
from approvals.rule_examples import require_examples_hold
from taskagent.accounts.models import Account
from taskagent.pages.forms import CODE, unix_lines

GONE = "gone:"  # before the name of a deleted group, as the value of a choice


class RuleForm(forms.ModelForm[Rule]):
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    class Meta:
        model = Rule
        fields = FIELDS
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
        for name in GROUPS:
            if (value := str(self[name].value())).startswith(GONE):
                self._offer_as_gone(name, value)

    def _offer_as_gone(self, name: str, value: str) -> None:
        """It stays chosen and cannot be saved, or the browser would choose the first, which is any operator."""
        field, group = self.fields[name], {"name": value.removeprefix(GONE)}
        field.widget.choices = [(value, _("%(name)s (no longer exists)") % group), *field.widget.choices]
        field.error_messages["invalid_choice"] = _("This group no longer exists. Choose who takes its place.")

    def clean_condition(self) -> str:
        return unix_lines(self.cleaned_data["condition"])

    def full_clean(self) -> None:
        super().full_clean()
        if self.is_bound and not self.errors:
            try:
                require_examples_hold(self.instance)
            except forms.ValidationError as error:
                self.add_error(None, error)


def cautions(rule: Rule) -> list[str]:
    """Policies that are valid, since people come and go, but that would leave calls waiting today."""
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
