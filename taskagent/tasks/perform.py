"""Makes the call that a started step stands for. No transaction is open."""

import logging
from collections.abc import Mapping

from django.core.exceptions import ValidationError

from approvals.arguments import conform, with_defaults
from approvals.models import Revision
from approvals.values import storable
from taskagent.tasks.models import Step, Task
from taskagent.tasks.outcomes import Answered, Lost, NotMade, Outcome
from taskagent.tasks.propose import folder_for
from taskagent.tasks.vault import Vault, conceal_outcome
from taskagent.tools.errors import LocalError, NoAnswer, PassingFault, ToolError
from taskagent.tools.mcp.pool import why_missing
from taskagent.tools.scrub import scrubber
from taskagent.tools.tool import Grant, Tool

logger = logging.getLogger(__name__)


def perform(task: Task, step: Step, tools: Mapping[str, Tool]) -> Outcome:
    known = list(Vault(task).secrets.values())  # read first, so that no query stands between the call and its outcome
    return conceal_outcome(_call(task, step, tools), known, step.action.revision)


def _call(task: Task, step: Step, tools: Mapping[str, Tool]) -> Outcome:
    name, revision, scrub = step.action.tool, step.action.revision.exact, scrubber()
    tool = tools.get(name)
    if tool is None:
        return _without_tool(name)
    if tool.schema != revision.schema and not _means_the_same(revision, tool):
        changed = f"The tool {name} has changed since the call was approved. Make the call again."
        return Answered(error=changed, is_local=True)
    try:
        if (to := tool.destination(revision.args)) and revision.destination not in (None, to.as_json()):
            return NotMade("Its connection was changed just as it was to run.", is_local=True)
        grant = Grant(folder_for(task, revision.files), revision.facts, revision.preview, step.pk)
        return Answered(scrub(storable(tool.run(revision.args, grant))))
    except PassingFault as fault:
        return NotMade(scrub(str(fault)), fault.retry_after)
    except NoAnswer as error:
        return Lost(scrub(str(error)))
    except ToolError as error:
        return Answered(error=scrub(str(error)) or "The tool gave no reason.", is_local=isinstance(error, LocalError))
    except Exception as error:
        logger.exception("The tool %s broke", name)
        return Lost(scrub(f"The tool broke: {error!r}"))


def _without_tool(name: str) -> Outcome:
    fault = why_missing(name) or PassingFault(f"The tool {name} is not available to this agent now.")
    words = scrubber()(str(fault))
    if isinstance(fault, PassingFault):
        return NotMade(words, fault.retry_after, is_local=True)
    return Answered(error=words, is_local=True)


def _means_the_same(approved: Revision, tool: Tool) -> bool:
    """Whether the approved arguments still fit the tool's schema, and leave nothing to a new default."""
    try:
        fits = conform(approved.args, tool.schema) == approved.args
        return fits and with_defaults(approved.args, tool.schema) == approved.judged_args
    except ValidationError:
        return False
