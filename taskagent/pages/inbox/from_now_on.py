"""“Do this from now on” on the card: the offer in words, and the message that says what came of it."""

from dataclasses import dataclass
from functools import cached_property

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _

from approvals.models import Action
from memory.entries.scope import Scope
from memory.entries.teaching import Teaching, excepted_types
from memory.models import Memory
from taskagent.accounts.models import Account
from taskagent.pages.hidden_characters import spelled_out
from taskagent.pages.inbox.decision_form import DecisionForm
from taskagent.tasks.learning.from_now_on import (
    Offer,
    memories_from,
    offer_for_edit,
    request_in,
    teachings_in,
    why_no_instruction,
)
from taskagent.tasks.models import Step
from taskagent.tasks.verbs.remembered import remembered_from


@dataclass
class FromNowOn:
    form: DecisionForm
    viewer: Account

    @property
    def step(self) -> Step:
        return self.form.card.step

    @property
    def scope(self) -> str:
        return scope_in_words(self.step.task.scope, self.step.task.requester)

    @cached_property
    def offer(self) -> Offer:
        """Empty while the fields hold no edit that could be approved."""
        editor = self.form.editor
        if not (
            self.form.is_edited and self.form.card.is_pending and editor.card.revision == self.step.action.revision
        ):
            return Offer()
        try:
            return offer_for_edit(self.step, self.viewer, editor.exact_args())
        except ValidationError:
            return Offer()

    @property
    def choices(self) -> list[tuple[Teaching, list[str], bool]]:
        """Each with the task types that it would not reach, and whether it is ticked."""
        ticked, scope = self.form["remember"].value() or (), self.step.task.scope
        return [(one, excepted_types(scope, one), one.key in ticked) for one in self.offer.teachings]

    @property
    def why_no_instruction(self) -> str:
        return why_no_instruction(self.step)

    @cached_property
    def awaited(self) -> tuple[Account | None, list[Teaching]] | None:
        """Who has asked for what, with an edit that still waits for votes."""
        request = request_in(self.step) if self.form.card.is_pending and self.step.action.is_edited else None
        return (request.actor, teachings_in(request)) if request else None

    @property
    def taught(self) -> list[Memory]:
        """What holds from now on because the call was rejected."""
        request = request_in(self.step) if self.step.action.status == Action.Status.REJECTED else None
        return memories_from(request) if request else []


def scope_in_words(scope: Scope, owner: Account) -> str:
    if scope.task_type:
        words = _("For later tasks of the type “%(type)s” that %(name)s requests, and nobody else’s.")
        return words % {"type": scope.task_type, "name": owner}
    return _("For all later tasks that %(name)s requests, and nobody else’s.") % {"name": owner}


def tell_what_was_remembered(request: HttpRequest, step: Step) -> None:
    """These messages stay until they are dismissed, so that their links can be followed."""
    memories, missing = remembered_from(step)
    for memory in memories:
        link = format_html('<a href="{}">{}</a>', reverse("memory", args=[memory.pk]), spelled_out(memory.text))
        scope = spelled_out(scope_in_words(Scope.of(memory), step.task.requester))
        messages.info(request, format_html("{} {} {}", _("Remembered:"), link, scope))
    if missing and step.action.status == Action.Status.PENDING:
        messages.info(request, _("Nothing is remembered until the edited call has all its approvals."))
    elif missing:
        words = _("Not remembered: %(memory)s The task’s timeline has more.")
        messages.warning(request, words % {"memory": spelled_out(" ".join(one.text for one in missing))})
