"""The strong model drafts a skill where induction found none. It is off unless an admin turns it on."""

import logging

from django.db.models import QuerySet

from approvals.models import Pause
from memory import drafts
from memory.models import Run, SkillSettings
from taskagent import live
from taskagent.tasks.learning.compilation import compilers_turn, excluded_types
from taskagent.tasks.learning.reflection import ROLE
from taskagent.tools import llm
from taskagent.tools.errors import ToolError

logger = logging.getLogger(__name__)

INSTRUCTIONS = (
    ROLE
    + """
Each line that you are given is an accepted run. Write one skill that would make exactly the same calls in each run,
and the right calls for a new goal of the same kind. If that takes judgement or writing, reply with the word NONE.
Otherwise reply with YAML alone, in this form:

name: return-late-books
description: Marks a member's late books as returned.
triggers:
  - Return the books that {member} has had for over {days} days
example: Return the books that kim@example.com has had for over 30 days
parameters:
  member: {type: email}
  days: {type: integer}
steps:
  - id: loans
    tool: list_loans
    why: Find the member's loans.
    args:
      member: ${{ member }}
  - id: returned
    tool: return_book
    why: Return each late book.
    for_each: ${{ loans.result.filter(loan, loan.days > days) }}
    args:
      id: ${{ item.id }}
result: Returned the late books of ${{ member }}.

A trigger matches a whole goal. A parameter's type is text, word, email, integer, number or date.
Between ${{ and }} is CEL, over the parameters, `today`, and STEP.result and STEP.args of earlier steps. CEL does not
mix integers and decimals: use double(n). A step may have `when: ${{ condition }}`. Further functions are sum(list),
round(x, places), list.join(text) and add_days(date, n)."""
)


def due_drafts() -> QuerySet[Run]:
    is_wanted = SkillSettings.current().uses_drafts and llm.has_model() and not Pause.objects.exists()
    return drafts.due() if is_wanted else Run.objects.none()


def draft_skill(run_id: int) -> None:
    shown = drafts.claim(run_id, excluded_types()) if due_drafts().filter(pk=run_id).exists() else []
    if not shown:
        return
    try:
        reply = llm.ask(llm.Prompt(INSTRUCTIONS, "\n".join(map(drafts.as_shown, shown))), "strong")
        with compilers_turn(wait=True):
            drafts.keep(reply.text, shown, excluded_types())
    except (ToolError, drafts.Unfit) as error:
        logger.info("No skill was drafted from the runs %s. %s", [run.id for run in shown], error)
    else:
        live.push("memory")
