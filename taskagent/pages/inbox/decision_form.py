"""The card's one form. It holds the controls of every mode, so that changing mode loads no page and loses no text.

A button named `decision` decides, and says how. One named `show` casts no vote, and has the card drawn again.
"""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from approvals import decisions
from approvals.arguments import changes
from approvals.masking import masked
from approvals.models import Action, Risk
from approvals.proposal import Proposal
from taskagent.pages.forms import CODE
from taskagent.pages.hidden_characters import spelled_out
from taskagent.pages.inbox.card import MAX_FIELDS, Card
from taskagent.pages.inbox.editor import Editor
from taskagent.pages.inbox.picks import Picks
from taskagent.tasks.engine.gate.allowances import kind_to_allow, may_vary
from taskagent.tasks.engine.gate.propose import propose_edit
from taskagent.tasks.engine.gate.verdict import as_ruled, verdict_on
from taskagent.tasks.models import Step

MIN_SECONDS_SHOWN = 0.5  # as in hold.js and pages.css
DONE = {
    "approve": _("Approved: %(call)s"),
    "edit": _("Approved with changes: %(call)s"),
    "allow": _("Approved, and allowed for the rest of the task: %(call)s"),
    "reject": _("Rejected: %(call)s"),
    "answer": _("Answered: %(call)s"),
}
MAX_TYPED = 80


class DecisionForm(forms.Form):
    revision = forms.IntegerField(required=False)
    drawn_at = forms.FloatField(required=False)
    late_concerns = forms.Field(required=False, widget=forms.MultipleHiddenInput)  # the kinds that the card drew
    comment = forms.CharField(label=_("Comment"), required=False, widget=forms.TextInput({"placeholder": " "}))
    reason = forms.CharField(
        label=_("Why are you rejecting it?"),
        help_text=_("The agent is given your reason, and cannot make this call again in this task."),
        required=False,
        widget=forms.Textarea({"rows": 2}),
    )
    question = forms.CharField(
        required=False,
        widget=forms.TextInput({"placeholder": " ", "data-sends": "ask", "enterkeyhint": "send"}),
    )
    remember = forms.Field(required=False, widget=forms.MultipleHiddenInput)  # the keys of what is ticked
    remember_reason = forms.BooleanField(required=False)
    allow_kind = forms.BooleanField(required=False)
    confirmation = forms.CharField(required=False, widget=forms.TextInput(CODE))
    option = forms.IntegerField(required=False, min_value=0)

    def __init__(self, card: Card, data: QueryDict | None = None, *, mode: str = "") -> None:
        super().__init__(data.copy() if data is not None else None)
        self.modes = ["answer", "reject"] if card.layout == "question" else ["approve", "reject", "edit", "allow"]
        if card.step.task.is_undo and card.layout not in ("undo", "question"):  # an inverse call cannot be edited
            self.modes = ["approve", "reject"]
        if card.layout == "question":
            self.fields["comment"].label = _("In your own words")
            self.fields["comment"].widget = forms.Textarea({"rows": 2})
        if card.action.undoes_id:
            self.fields["reason"].help_text = _("Nothing is undone. Anyone can ask for the undo again.")
        editor: type[Editor] = Picks if card.layout == "undo" else Editor
        self.unsent: list[tuple[str, Any]] = []
        self.is_outdated = False
        self._show(card)
        if data is None:
            self.editor = editor(card, as_json=mode == "json")
            self._enter("edit" if mode == "json" else mode)
        else:
            seen = card.at(data.get("revision", ""))
            self.editor = editor.sent(seen, data) if "editor" in data else editor(seen)
            self._enter(data.get("decision") or data.get("mode", ""))

    @property
    def now(self) -> str:
        return f"{time.time():.3f}"

    @property
    def command_kind(self) -> str:
        return kind_to_allow(self.card.action)

    @property
    def is_editing(self) -> bool:
        """Whether the editor is open or holds an edit. Only then does the page send its fields."""
        return self.is_edited or self.mode == "edit"

    @property
    def is_dirty(self) -> bool:
        """Whether leaving the page would lose something that was typed."""
        return self.is_edited or bool(self._comments())

    def decision(self) -> dict[str, Any]:
        """The arguments for `decide`, from the button that was pressed."""
        pressed, sent = self.data.get("decision"), self.cleaned_data
        if pressed not in self.modes or sent.get("revision") is None:
            raise ValidationError(_("Nothing was decided. Look at the call, and choose again."))
        decisions.require_pending(self.card.action, sent["revision"])
        if self.errors:
            raise ValidationError(_("Correct the marked field first. Your changes are kept."))
        if 0 <= time.time() - (sent["drawn_at"] or 0) < MIN_SECONDS_SHOWN:
            raise ValidationError(_("This card had only just appeared, so nothing was decided."))
        decision = {"revision": sent["revision"], "approve": True, "comment": sent["comment"]}
        decision["also_shown"] = sent["late_concerns"]
        if pressed == "reject":
            return decision | {"approve": False, "comment": sent["reason"], "remember": sent["remember_reason"]}
        if pressed == "answer":
            labels = dict(enumerate(option["label"] for option in self.card.revision.args["options"]))
            return decision | {"answer": labels.get(sent["option"], "")}
        if pressed == "edit":
            decision |= {"args": self._edit(), "remember": sent["remember"]}
        elif self.is_edited:
            raise ValidationError(_("You have changed this call. Approve it with the changes, or discard them first."))
        if pressed == "allow":
            decision["allow_varying"] = [self.names[index] for index in sent["varying"]]
            decision["allow_kind"] = sent["allow_kind"]
        if self.name_to_type and sent["confirmation"] != self.name_to_type:
            words = _("This is of critical risk. Type “%(name)s” exactly to approve it.")
            raise ValidationError({"confirmation": words % {"name": self.name_to_type}})
        return decision

    def redraw(self, card: Card) -> None:
        """Readies the form to be shown again on the card as it is now, with all that was typed."""
        show = self.data.get("show", "")
        if not card.is_pending:
            self.card, self.unsent = card.showing(show), [*self.editor.typed, *self._comments()]
            self.mode = self.modes[0]
            return
        self.is_outdated = card.revision != self.editor.card.revision
        try:
            self.editor = self.editor.redrawn(card, show)
        except ValidationError as error:
            if error.messages[0] not in self.non_field_errors():
                self.add_error(None, error)
        if self.is_outdated or show:
            self._show(replace(card, is_revealed=self.editor.card.is_revealed))
        if self.is_outdated:  # these were given for another call
            self.data = {
                name: self.data.get(name) for name in ("comment", "reason", "option", "question", "remember_reason")
            }
        self._enter(show if show in (*self.modes, "discard") else self.mode)

    def _show(self, card: Card) -> None:
        self.card = card
        self.name_to_type = "" if card.layout == "question" else _name_to_type(card.action)
        names = may_vary(card.action)
        self.names = {str(index): name for index, name in enumerate(names)} if len(names) <= MAX_FIELDS else {}
        choices = [(index, spelled_out(name)) for index, name in self.names.items()]
        widget = forms.CheckboxSelectMultiple
        self.fields["varying"] = forms.MultipleChoiceField(choices=choices, required=False, widget=widget)

    def _enter(self, mode: str) -> None:
        """Switches to a mode. While there is an edit, only editing and rejecting are possible."""
        self.is_edited = "edit" in self.modes and self.editor.is_changed
        self.mode = mode if mode in self.modes and self.card.is_pending else self.modes[0]
        if self.is_edited and self.mode != "reject":
            self.mode = "edit"
        self.fields["reason"].widget.attrs["autofocus"] = self.mode == "reject"

    def _edit(self) -> dict[str, Any]:
        """The edited arguments. It refuses them if they make the same call once the tool's defaults are applied."""
        original, args = self.card.revision.args, self.editor.exact_args()
        proposal = propose_edit(self.card.step, args) if changes(original, args) else None
        if not proposal or not (proposal.problem or changes(original, proposal.call.args)):
            raise ValidationError(_("This is the same call as before. Change it, or go back to approve it as it is."))
        self.name_to_type = _name_to_type_after(self.card.step, proposal) or self.name_to_type
        return args

    def _comments(self) -> list[tuple[str, Any]]:
        texts = {_("Comment"): self.data.get("comment"), _("Reason"): self.data.get("reason")}
        texts[_("Question")] = self.data.get("question")
        return [(str(label), text) for label, text in texts.items() if text]


def _name_to_type(action: Action) -> str:
    """What a person must type to approve a call of critical risk. Blank for any lower risk."""
    return _target_names(action.tool, action.revision.facts) if action.revision.risk == Risk.CRITICAL else ""


def _name_to_type_after(step: Step, edit: Proposal) -> str:
    """The same for an edit, which is also its author's vote and may turn a mild call into a critical one."""
    edit, action = as_ruled(step.task, edit), step.action
    verdict = verdict_on(step.task, edit, repeats=None, skill_id=None, undoes=action.undoes, is_asked=True)
    return _target_names(action.tool, edit.facts.as_json()) if verdict.policy.risk == Risk.CRITICAL else ""


def _target_names(tool: str, facts: Mapping[str, Any]) -> str:
    """All the targets, so that a harmless one cannot stand for the rest, or their number if they are too many."""
    targets = " ".join(facts["targets"]).strip()
    if len(targets) > MAX_TYPED or masked(targets) != targets:
        targets = f"{len(facts['targets'])} targets" if facts["targets"][1:] else ""
    return " ".join(spelled_out(targets or tool).split())
