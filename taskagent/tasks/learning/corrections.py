"""Learns from what people changed, approved and objected to."""

from approvals.masking import blanked
from approvals.models import Revision
from memory.entries import lessons, preferences
from memory.entries.lifecycle import Citation
from memory.models import Memory
from taskagent.tasks.engine.journal import Kind, describe
from taskagent.tasks.engine.rights import connection_of
from taskagent.tasks.models import Event, Task

LEAST_REASON = 8  # bytes; "no" and "wrong" teach nothing


def asked_for(task: Task) -> str:
    return "\n".join([task.goal, *task.constraints])


def from_edit(task: Task, event: Event) -> list[Memory]:
    return preferences.learn_from_edit(
        task.scope, event.data["tool"], event.data["before"], event.data["after"], citing(event), asked_for(task)
    )


def from_approval(task: Task, event: Event) -> list[Memory]:
    if event.step is None:
        return []
    args = Revision.objects.only("args").get(action=event.step.action_id, number=event.data["revision"]).args
    return preferences.learn_from_approval(task.scope, event.data["tool"], args, citing(event), asked_for(task))


def from_objection(task: Task, event: Event) -> list[Memory | None]:
    step, reason = event.step, own_comment(event)
    if len(reason.encode()) < LEAST_REASON or (step and step.purpose) or event.data.get("accepted"):
        return []
    if step is None:
        what = f"{event.actor} refused the result of {lessons.quoted(blanked(task.goal)[:120])}"
    elif event.kind == Kind.REJECTED:
        what = f"{event.actor} rejected {blanked(describe(step.action))}"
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
