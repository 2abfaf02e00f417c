"""The record of a call whose card promised an inverse: that call, worked out from its arguments and its result."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

from django.core.exceptions import ValidationError

from approvals.arguments import conform
from approvals.inverse import Inverse
from approvals.masking import filled, placeholders_in, texts_in
from approvals.phrases import say
from approvals.undoability import not_at_all
from approvals.values import canonical, require_few_values
from taskagent.tasks.engine.outcomes import Answered, Outcome
from taskagent.tasks.engine.undo import records
from taskagent.tasks.engine.vault import Vault
from taskagent.tasks.models import Step
from taskagent.tools import scrub
from taskagent.tools.mcp.pool import McpTool
from taskagent.tools.mcp.server import HIDDEN
from taskagent.tools.tool import Tool
from taskagent.tools.undo.inverse.templates import ARGS, RESULT, NoInverse, needs_result, worked_out
from taskagent.tools.undo.record import Record

KIND = "call"
MAX_LENGTH = 200_000  # characters of its arguments

AnyOutcome = TypeVar("AnyOutcome", bound=Outcome)
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class KeptCall:
    """The inverse call, with what its tool said of itself when the first call ran."""

    tool: str
    description: str = ""
    annotations: Mapping[str, Any] = field(default_factory=dict)
    schema: dict[str, Any] | None = None
    args: Mapping[str, Any] = field(default_factory=dict, repr=False)  # with placeholders
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # behind those

    @property
    def exact_args(self) -> dict[str, Any]:
        return dict(filled(dict(self.args), self.secrets))


def with_record(step: Step, outcome: AnyOutcome, tool: Tool | None = None) -> AnyOutcome:
    """Gives a success its record, for `settle` to store. Its credentials must be concealed, and no lock held."""
    if not isinstance(outcome, Answered) or outcome.error or not (inverse := step.action.revision.promised_inverse):
        return outcome
    return replace(outcome, record=_sealed(step, inverse, {RESULT: outcome.result}, outcome.secrets, tool))


def keep_without_result(step: Step) -> None:
    """For a call whose answer was lost, and which a person found to have taken effect."""
    if inverse := step.action.revision.promised_inverse:
        records.store(step, _sealed(step, inverse, {}, {}, None))


def _sealed(
    step: Step, inverse: Inverse, result: Mapping[str, Any], secrets: Mapping[str, str], tool: Tool | None
) -> records.Sealed:
    """It raises nothing but the database's errors, since the call has been made."""
    revision = step.action.revision
    values = {ARGS: revision.judged_args, **result}
    known = Vault(step.task).secrets | dict(secrets) if placeholders_in(values) else {}
    listed = _listed(step, inverse, tool)
    try:
        if listed is None:
            raise NoInverse(say("The tool that would reverse it, {tool}, is not available.", tool=inverse.tool))
        call = _fitted(listed, _arguments(inverse, values, known), known)
    except NoInverse as lack:
        return records.seal(Record(KIND, None, not_at_all(lack.args[0])))
    except Exception:
        logger.exception("Working out the inverse of step %s failed", step.pk)
        return records.seal(Record(KIND, None, not_at_all(say("Its inverse could not be worked out."))))
    return records.seal(Record(KIND, asdict(call), revision.undoability))


def _arguments(inverse: Inverse, values: Mapping[str, Any], secrets: Mapping[str, str]) -> dict[str, Any]:
    if RESULT not in values and needs_result(inverse.args):
        raise NoInverse(say("Its answer was lost, and its inverse needs that."))
    args = worked_out(inverse.args, values)
    if len(canonical(args)) > MAX_LENGTH:
        raise NoInverse(say("The arguments of its inverse would be too large."))
    if any(mark in text for text in texts_in(args) for mark in (scrub.MASK, HIDDEN)):
        raise NoInverse(say("Its inverse needs a value from which a connection’s own credential was removed."))
    if secrets and filled(args, secrets) != worked_out(inverse.args, filled(dict(values), secrets)):
        raise NoInverse(say("Its inverse would compute with a credential, and can only pass one on whole."))
    return args


def _fitted(listed: KeptCall, args: dict[str, Any], secrets: Mapping[str, str]) -> KeptCall:
    call = replace(listed, args=args, secrets={one: secrets[one] for one in placeholders_in(args) if one in secrets})
    try:
        require_few_values(args, ARGS)
        conform(call.exact_args, call.schema)
    except ValidationError:  # its words may quote a value
        raise NoInverse(say("The values that it gives do not fit its inverse, {tool}.", tool=call.tool)) from None
    return call


def _listed(step: Step, inverse: Inverse, tool: Tool | None) -> KeptCall | None:
    """What is known of the inverse tool. None if the server that made the first call has none of that name."""
    if isinstance(tool, McpTool):
        other = tool.sibling(inverse.tool)
        return KeptCall(other.name, other.description, other.annotations, other.schema) if other else None
    if inverse.schema is not None:
        return KeptCall(inverse.tool, inverse.description, schema=dict(inverse.schema))
    calls = Step.objects.filter(caller=step.caller_id, action__tool=inverse.tool, is_observed=False)
    if latest := calls.with_actions().order_by("-action_id").first():
        action = latest.action
        return KeptCall(action.tool, action.description, action.annotations, action.revision.schema)
    return KeptCall(inverse.tool, inverse.description)
