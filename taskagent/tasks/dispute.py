from memory import curation
from memory.models import Memory
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks.comments import require_comment
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.learning.sources import citing
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.tasks.vault import conceal


def dispute(task: Task, memory: Memory, by: Account, comment: str = "") -> None:
    """Says that a memory which the task used is wrong. It counts against it, and admins are asked to look."""
    require_operator(by)
    require_comment(comment)
    with changing(task.pk) as task:
        event = record(
            task,
            Kind.DISPUTED,
            say("{by} says that this is wrong: {memory}", by=by, memory=memory.text),
            actor=by,
            memory=memory.pk,
            comment=conceal(task, comment),
        )
        curation.dispute(memory, citing(event), event.data["comment"])
        live.push("memory")
