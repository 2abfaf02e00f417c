"""Learns from what people changed, approved and objected to."""

from approvals.masking import blanked
from approvals.models import Revision
from memory.entries import lessons, preferences, retraction
from memory.entries.lifecycle import Citation
from memory.models import Memory
from taskagent.tasks.engine.journal import Kind, describe
from taskagent.tasks.engine.rights import connection_of
from taskagent.tasks.models import Event, Task

LEAST_REASON = 8  # bytes; "no" and "wrong" teach nothing


def asked_for(task: Task) -> str:
    return "\n".join([task.goal, *task.constraints])


def from_edit(task: Task, event: Event) -> list[Memory]:
    if event.kind == Kind.EDITED and _edits_with_one_taken_back(event):
        return []  # it changes what a person wrote, not what the agent did. See `from_renewed_edit`.
    return preferences.learn_from_edit(
        task.scope, event.data["tool"], event.data["before"], event.data["after"], citing(event), asked_for(task)
    )


def from_approval(task: Task, event: Event) -> list[Memory]:
    if event.step is None:
        return []
    args = Revision.objects.only("args").get(action=event.step.action_id, number=event.data["revision"]).args
    return preferences.learn_from_approval(task.scope, event.data["tool"], args, citing(event), asked_for(task))


def from_renewed_edit(task: Task, event: Event) -> list[Memory]:
    """Once a call is approved whose edit was taken back, learns from how it differs from the agent's own."""
    if not (event.data.get("carries_edit") and (edits := _edits_with_one_taken_back(event))):
        return []
    before, after = edits[0].data["before"], edits[-1].data["after"]
    return preferences.learn_from_edit(
        task.scope, event.data["tool"], before, after, citing(edits[-1]), asked_for(task)
    )


def from_taking_back(task: Task, event: Event) -> list[Memory]:
    lapsed = Event.objects.filter(step=event.step_id, kind__in=Event.LAPSING, seq__lt=event.seq)
    return retraction.retract(task.scope, list(lapsed.values_list("seq", flat=True)), citing(event))


def from_objection(task: Task, event: Event) -> list[Memory | None]:
    step, reason = event.step, own_comment(event)
    if len(reason.encode()) < LEAST_REASON or (step and step.purpose) or event.data.get("accepted"):
        return []
    if step is None:
        what = f"{event.actor} refused the result of {lessons.quoted(blanked(task.goal)[:120])}"
    elif event.kind == Kind.REJECTED:
        what = f"{event.actor} rejected {blanked(describe(step.action))}"
    elif event.kind == Kind.UNDONE:
        what = f"{event.actor} undid {blanked(describe(step.action))}"
    else:
        what = f"{event.actor} corrected {blanked(describe(step.action))}"
    tool, connection = (step.action.tool, connection_of(step)) if step else ("", "")
    return [lessons.learn_from_objection(task.scope, tool, what, reason, blanked(task.goal), citing(event), connection)]


def own_comment(event: Event) -> str:
    """What the person said, unless it echoes what they said of a call rejected with this one, or is kept whole."""
    return (
        "" if event.data.get("is_echo") or event.data.get("remember") else str(event.data.get("comment") or "").strip()
    )


def may_state_preference(event: Event) -> bool:
    """Whether the event has a comment that is worth a model's reading."""
    return preferences.may_be_stated_in(own_comment(event)) and not (event.step and event.step.purpose)


def citing(event: Event) -> Citation:
    return Citation(event.task_id, event.seq, event.actor_id)


def _edits_with_one_taken_back(event: Event) -> list[Event]:
    """The earlier edits of the event's step, if a take-back followed any of them."""
    earlier = list(Event.objects.filter(step=event.step_id, kind__in=[Kind.EDITED, Kind.TAKEN_BACK], seq__lt=event.seq))
    edits = [one for one in earlier if one.kind == Kind.EDITED]
    return edits if edits and any(one.kind == Kind.TAKEN_BACK and one.seq > edits[0].seq for one in earlier) else []
