"""The work, as a provider and a tool of ours."""

import json
from dataclasses import dataclass
from decimal import Decimal
from unittest.mock import patch

from approvals.models import Action
from benchmarks.steps import work
from taskagent.accounts.people import ensure_account
from taskagent.tasks import loop, propose
from taskagent.tasks.models import Task
from taskagent.tasks.submit import submit
from taskagent.tools.builtin.schema import arguments, field
from taskagent.tools.llm import Prompt, Reply, ToolCall, client
from taskagent.tools.tool import Args, Grant, Tool


class FetchPage(Tool):
    name = "fetch_page"
    description = "Gives one page of the report."
    schema = arguments("number", number=field("integer", "Page", "Its number."))
    annotations = {"readOnlyHint": True}

    def run(self, args: Args, grant: Grant) -> str:
        return work.fetch_page(args["number"])


@dataclass
class InstantModel:
    steps: int

    def ask(self, prompt: Prompt, seconds: float) -> Reply:
        if not prompt.tools:
            return reply(json.dumps({"verified": ["The pages so far are in order."], "hypotheses": [], "needed": []}))
        last = prompt.turns[-1].outcomes[-1][0].args["number"] if prompt.turns else 0
        if page := work.next_page(last, self.steps):
            return reply("I need the next page.", ToolCall(f"call_{page}", FetchPage.name, {"number": page}))
        return reply("I have read them all.")


def reply(text: str, *calls: ToolCall) -> Reply:
    return Reply(text, calls, reasoning="", model="instant", input_tokens=100, output_tokens=10, cost=Decimal("0.001"))


def run(steps: int) -> int:
    with (
        patch.object(client, "open_provider", lambda endpoint: InstantModel(steps)),
        patch.object(propose, "OWN_TOOLS", (*propose.OWN_TOOLS, FetchPage())),
    ):
        task = submit(ensure_account("ada", "admin"), "Read every page of the report.", max_steps=steps)
        while Task.objects.filter(pk=task.pk, wake_at__isnull=False).exists():
            loop.work(task.pk)
    return task.steps.filter(action__status=Action.Status.SUCCEEDED).count()
