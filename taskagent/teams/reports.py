"""Takes a member's news to its parent.

A member that ends holds its own lock, and so cannot take its parent's. It sets `report_at` in that same commit, and
this job follows, locking ancestors first. If the wake-up is lost, the sweep finds the column.
"""

from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import resume
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.teams.board import State
from taskagent.teams.messages.escalation import drop_moot_matters
from taskagent.teams.models import Attempt, Subtask
from taskagent.teams.usage import roll_up
from taskagent.tools.folder import MAX_NAME_LENGTH, Folder

STATES: dict[str, str] = {
    Task.Status.SUCCEEDED: State.DONE,
    Task.Status.FAILED: State.FAILED,
    Task.Status.CANCELLED: State.DROPPED,  # a person said no, which nobody should be sent to work round
}


def report(task_id: int) -> None:
    parent_id = Task.objects.filter(pk=task_id, report_at__isnull=False).values_list("parent", flat=True).first()
    if parent_id is None:
        return
    # All that wait are taken together, so that the parent looks at its team once and not after each.
    with changing(parent_id) as parent:
        waiting = list(parent.children.filter(report_at__isnull=False).order_by("id").values_list("pk", flat=True))
        for member_id in waiting:
            with changing(member_id) as member:
                take_report(parent, member)
        if waiting:
            drop_moot_matters(parent)
            resume(parent)


def take_report(parent: Task, member: Task) -> None:
    """Both are locked."""
    member.report_at = None
    attempt = Attempt.objects.select_related("subtask").get(task=member)
    roll_up(parent, member, attempt)
    subtask = attempt.subtask
    if member.has_ended and subtask.state == State.RUNNING and subtask.child_id == member.pk:
        _settle(parent, subtask, member, attempt)


def _settle(parent: Task, subtask: Subtask, member: Task, attempt: Attempt) -> None:
    subtask.state = STATES[member.status]
    if subtask.state == State.DONE:
        subtask.result, subtask.error = attempt.result, ""
        summary = say("{subtask} is done. {summary}", subtask=subtask, summary=attempt.result["evidence"]["summary"])
        _collect_files(parent, subtask, member)
    else:
        subtask.error = member.result
        summary = (
            say("{subtask} failed. {why}", subtask=subtask, why=member.result_phrase)
            if subtask.state == State.FAILED
            else say("{subtask} was cancelled. {why}", subtask=subtask, why=member.result_phrase)
        )
    subtask.save()
    record(parent, Kind.REPORTED, summary, subtask=subtask.pk, child=member.pk, state=subtask.state)


def _collect_files(parent: Task, subtask: Subtask, member: Task) -> None:
    """What members make is the team's work, for people to download. Two files of one name are both kept."""
    kept = dict(parent.files.values_list("name", "blob"))
    made = {name: blob for name, blob in member.files.values_list("name", "blob") if kept.get(name) != blob}
    names = {name: f"{subtask}/{name}"[:MAX_NAME_LENGTH] if name in kept else name for name in made}
    if made:
        Folder(parent.pk).place({names[name]: blob for name, blob in made.items()})
