"""Drives tasks on the test's own thread, in place of a worker."""

from django.utils import timezone

from approvals.models import Rule
from taskagent.tasks.engine.inquiries.answering import answer_inquiry
from taskagent.tasks.engine.loop import work
from taskagent.tasks.engine.task_jobs import ANSWER
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.decide import decide
from taskagent.tasks.verbs.submit import submit
from taskagent.tools.folder import store_blob


def run(task):
    """Works until the task ends or waits for a person. Back-offs pass at once."""
    while Task.objects.filter(pk=task.pk, wake_at__isnull=False).update(wake_at=timezone.now()):
        task.steps.exclude(not_before=None).update(not_before=timezone.now())
        work(task.pk)
    learn(task.pk)
    task.refresh_from_db()
    return task


def start(by, goal="Settle the invoices", **fields):
    return run(submit(by, goal, **fields))


def pending(task):
    return list(task.steps.pending().with_actions())


def approve(step, by, comment="", answer="", **edits):
    revision = step.action.revision
    args = revision.args | edits if edits else None
    return decide(step, by, approve=True, revision=revision.number, args=args, comment=comment, answer=answer)


def reject(step, by, comment="no"):
    return decide(step, by, approve=False, revision=step.action.revision.number, comment=comment)


def answered(task):
    """Has the model answer every question that waits. Back-offs pass at once."""
    while ANSWER.pending().filter(task=task).update(due_at=timezone.now()):
        answer_inquiry(task.pk)
    task.refresh_from_db()
    return list(task.inquiries.all())


def kinds(task):
    return list(task.events.values_list("kind", flat=True))


def pay(payee, amount=100):
    return "pay", {"payee": payee, "amount": amount}


def unreadable(*names):
    """Attachments on which read_file itself fails."""
    return dict.fromkeys(names, store_blob(bytes(range(8))))


def allow_files():
    """So that overwriting and deleting do not ask."""
    Rule.objects.create(name="Files pass", tool="*_file", effect="allow", position=0)
