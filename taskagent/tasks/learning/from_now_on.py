"""“Do this from now on”: what one edit or rejection could teach at once, and teaching it once the decision stands.

The page shows an offer, and the verb works the same one out again, so that only what was shown is remembered. The
correction's event holds what was asked for. Learning then stores it, so no decision waits for a memory's lock.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.arguments import changes as changed_arguments
from approvals.masking import blanked, secrets_in
from approvals.phrases import say
from memory.changes import MASK, Change, changes, is_one_off, is_stated
from memory.entries.teaching import Teaching, teach, why_refused, withdraw
from memory.models import Memory
from memory.skills import run
from taskagent.accounts.models import Account
from taskagent.tasks.engine.drivers.skill import call_behind
from taskagent.tasks.engine.gate.propose import fitted
from taskagent.tasks.engine.journal import Kind, record
from taskagent.tasks.engine.vault import Vault, secrets_of_call
from taskagent.tasks.learning.corrections import LEAST_REASON, asked_for, citing
from taskagent.tasks.models import Event, LockedTask, Step, Task
from taskagent.tools import llm
from taskagent.tools.builtin.ask_person import ASK_PERSON

MAX_INSTRUCTION = 300
MAX_OFFERED = 10

Wanted = Collection[str] | bool  # all that can be remembered, or some changes: each by its key or its argument's name


@dataclass
class Offer:
    """What an edit can teach. `left_out` says, by argument, why the rest of it cannot."""

    teachings: list[Teaching] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    def chosen(self, wanted: Wanted) -> list[Teaching]:
        """Raises ValidationError unless all that is wanted is on offer."""
        names = {one: {one.key, one.change.path[0]} for one in self.teachings if one.change}
        if isinstance(wanted, bool):
            chosen, missing = self.teachings, [] if self.teachings else [*self.left_out] or [""]
        else:
            chosen = [one for one in self.teachings if not names[one].isdisjoint(wanted)]
            missing = [name for name in wanted if not any(name in known for known in names.values())]
        if missing:
            reasons = [f"{name}: {self.left_out[name]}" for name in missing if name in self.left_out]
            raise _refusal(" ".join(reasons) or _("The edit does not make that change. Look at it again."))
        return chosen


def offer_for_edit(step: Step, by: Account, args: Mapping[str, Any]) -> Offer:
    """`args` is the whole edited call. Raises ValidationError if it does not fit the tool."""
    task, tool, revision = step.task, step.action.tool, step.action.revision
    edited = fitted(tool, args, revision.schema, is_outside=task.is_outside)
    names = list(changed_arguments(revision.args, edited))
    sides = [{name: one[name] for name in names[:MAX_OFFERED] if name in one} for one in (revision.args, edited)]
    before, after = _without_secrets(step, sides, beside=edited)
    offer, call = Offer(), call_behind(step)
    for change in _changes(before, after):
        teaching = Teaching(tool, change)
        why = _why_particular(change, before, asked_for(task), call)
        if why := why or why_refused(task.scope, teaching, by.pk, is_admin=by.is_admin):
            offer.left_out.setdefault(change.path[0], why)
        else:
            offer.teachings.append(teaching)
    taught = {one.change.path[0] for one in offer.teachings if one.change}
    for name in (name for name in names[:MAX_OFFERED] if name not in taught):
        offer.left_out.setdefault(name, _("Only short values are remembered, and never a secret."))
    return offer


def why_no_instruction(step: Step) -> str:
    """Why no reason for rejecting this call could be followed in later tasks, or ""."""
    if step.action.tool == ASK_PERSON.name:
        return _("A question is no call that could be made differently.")
    if not (step.task.is_outside or llm.has_model(step.task.config)):
        return _("Only a model can follow a reason, and none is set. An edit can be remembered without one.")
    return ""


def require_instruction(step: Step, by: Account, reason: str) -> None:
    """Raises ValidationError unless this reason for a rejection can hold from now on."""
    teaching = _instruction(step.action.tool, reason)
    if why := why_no_instruction(step):
        raise _refusal(why)
    if len(teaching.instruction.encode()) < LEAST_REASON:
        raise _refusal(_("Give a reason that says what to do in later tasks."))
    if len(teaching.instruction) > MAX_INSTRUCTION:
        raise _refusal(_("A reason to remember can have at most %(limit)d characters.") % {"limit": MAX_INSTRUCTION})
    if MASK in _without_secrets(step, reason):
        raise _refusal(_("The reason holds a secret."))
    if why := why_refused(step.task.scope, teaching, by.pk, is_admin=by.is_admin):
        raise _refusal(why)


def request_in(step: Step) -> Event | None:
    """The correction that asks for something to be remembered. An edit's lapses with another, or a take-back."""
    last = step.events.filter(kind__in=[Kind.EDITED, Kind.REJECTED, Kind.TAKEN_BACK]).select_related("actor").last()
    return last if last and last.data.get("remember") else None


def teachings_in(request: Event) -> list[Teaching]:
    tool = request.data["tool"]
    if request.kind == Kind.REJECTED:
        return [_instruction(tool, request.data["comment"])]
    return [Teaching(tool, Change.from_json(one)) for one in request.data["remember"]]


def memories_from(request: Event) -> list[Memory]:
    """Those of its teachings that are in force."""
    cited = Memory.objects.filter(evidence__task_id=request.task_id, evidence__event_seq=request.seq)
    keys = [one.key for one in teachings_in(request)]
    return list(cited.filter(key__in=keys, status=Memory.Status.ACTIVE).exclude(taught_by=None).order_by("id"))


def from_approval(task: Task, event: Event) -> list[Memory]:
    """Teaches what an edit asked for, once the edited call has all its votes."""
    if not event.data.get("carries_edit"):
        return []
    edit = Event.objects.filter(step=event.step_id, kind__in=[Kind.EDITED, Kind.TAKEN_BACK], seq__lt=event.seq).last()
    return list(_teach(LockedTask(task), edit)) if edit and edit.data.get("remember") else []


def from_rejection(task: Task, event: Event) -> list[Memory]:
    is_standing = event.data.get("remember") and event.step and not event.step.action.is_reopened
    return list(_teach(LockedTask(task), event)) if is_standing else []


def from_reopened(task: Task, event: Event) -> list[Memory]:
    """Retires what the lifted rejections taught. Reopening a call also lifts a teammate's rejection of the same one."""
    lifted = Event.objects.filter(
        task__in=[task.pk, *task.teammates], kind=Kind.REJECTED, step__action__is_reopened=True
    )
    return [memory for one in lifted if one.data.get("remember") for memory in withdraw(citing(one))]


def _teach(task: LockedTask, request: Event) -> Iterator[Memory]:
    """Asks again whether each may hold, since votes can take days."""
    by = request.actor
    assert by, "Only a person corrects a call."
    for teaching in sorted(teachings_in(request), key=lambda one: one.topic):
        if not (by.is_active and by.is_operator):
            why = say("{by} may no longer decide calls.", by=by)
        else:
            why = why_refused(task.scope, teaching, by.pk, is_admin=by.is_admin)
        if why:
            record(task, Kind.WARNING, say("Not remembered: {memory} {why}", memory=teaching.text, why=why))
        else:
            yield teach(task.scope, teaching, citing(request))


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Sequence[Change]:
    dropped = (one for one in changes(dict(after), dict(before)) if one.verb == "set" and one.found_in(after) is None)
    found = [*changes(dict(before), dict(after)), *(Change("unset", one.path, None) for one in dropped)]
    return sorted(found, key=lambda one: (one.path, str(one)))


def _why_particular(change: Change, before: Mapping[str, Any], asked: str, call: run.Call | None) -> str:
    """Why the next task of this kind would not make the change, or should not."""
    if is_stated(change.dropped_from(before), asked):
        return _("The goal gave the old value, and a goal outranks a preference.")
    if change.verb != "unset" and is_one_off(change, asked):
        return _("A date, a record’s number or a value from the goal belongs to this task alone.")
    if call and (change.path[0] in call.fixed - call.preferred or not change.is_in(change.apply(call.args))):
        return _("The skill works this out for each call, and no preference changes it.")
    return ""


def _instruction(tool: str, reason: str) -> Teaching:
    return Teaching(tool, instruction=" ".join(reason.split()))


def _without_secrets(step: Step, value: Any, beside: Any = None) -> Any:
    echoes = (*secrets_of_call(step.task, step.action.revision), *secrets_in(beside))
    return blanked(Vault(step.task).conceal(value), echoes)


def _refusal(why: str) -> ValidationError:
    return ValidationError(_("Nothing was decided, as this cannot be done from now on. %(why)s") % {"why": why})
