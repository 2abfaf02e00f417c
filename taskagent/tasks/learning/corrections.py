"""What people changed, and what they objected to."""

from approvals.masking import blanked
from memory import lessons, preferences
from memory.models import Memory
from taskagent.tasks.journal import Kind, describe
from taskagent.tasks.learning.sources import citing
from taskagent.tasks.models import Event, Task
from taskagent.tasks.reach import connection_of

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
    args = event.step.action.revisions.get(number=event.data["revision"]).args
    return preferences.learn_from_approval(task.scope, event.data["tool"], args, citing(event), asked_for(task))


def from_objection(task: Task, event: Event) -> list[Memory | None]:
    step, reason = event.step, event.data["comment"].strip()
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
