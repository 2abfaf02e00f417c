"""Enters a model's reply in the books of a locked task, whether or not its move is then made."""

from django.utils import timezone

from taskagent.tasks.journal import Kind, one_line, record
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.tools.llm.conversation import Reply


def account_for(task: Task, reply: Reply) -> None:
    task.model_calls += 1
    task.input_tokens += reply.input_tokens
    task.output_tokens += reply.output_tokens
    task.cost += reply.cost
    if task.is_member and task.has_ended:  # cancelled while the model thought, so its parent's books lack this
        task.report_at = timezone.now()
    wanted = ", ".join(call.tool for call in reply.calls)
    record(
        task,
        Kind.REPLIED,
        say("The model wants to call {tools}.", tools=wanted) if wanted else say("The model answered."),
        model=reply.model,
        reasoning=one_line(reply.reasoning[:2000]),
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        cost=float(reply.cost),
    )
