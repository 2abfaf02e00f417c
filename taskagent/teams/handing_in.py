"""A locked member's output is held to its contract. What breaks it goes back, with the reason."""

from typing import Any

from approvals.values import storable
from taskagent.tasks.journal import Kind, record
from taskagent.tasks.lifecycle import end, hand_over
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.tasks.skills.takeover import ADVICE
from taskagent.teams.citations import with_events
from taskagent.teams.contract import Contract
from taskagent.teams.models import Attempt, Subtask
from taskagent.teams.plan.crosscheck import subject_key
from taskagent.teams.plan.errors import BrokenContract
from taskagent.teams.plan.results import read_result
from taskagent.teams.result import in_markdown
from taskagent.tools import llm

MAX_KEPT = 20_000  # characters of a refused output


def hand_in(member: Task, output: str) -> None:
    attempt = Attempt.objects.get(task=member)
    contract = Contract(**attempt.contract)
    try:
        attempt.result, attempt.refused = _accepted(member, attempt, contract, output), ""
    except BrokenContract as broken:
        attempt.objections.append(storable(broken.reason))
        attempt.refused = storable(output[:MAX_KEPT]) or "(nothing)"
        _send_back(member, attempt, contract)
    else:
        end(member, Task.Status.SUCCEEDED, in_markdown(attempt.result))
    attempt.save(update_fields=["result", "objections", "refused"])


def _accepted(member: Task, attempt: Attempt, contract: Contract, output: str) -> dict[str, Any]:
    result = read_result(output, contract)
    if attempt.member == Subtask.RECHECK:
        subject = contract.inputs["subject"]
        if any(subject_key(claim.subject) != subject_key(subject) for claim in result.claims):
            raise BrokenContract(f"Its claims must all have the subject “{subject}”.")
    return with_events(member, result)


def _send_back(member: Task, attempt: Attempt, contract: Contract) -> None:
    """A skill would only say the same again, so a model has to mend its output."""
    reason = say("The output breaks the contract. {why}", why=attempt.objections[-1])
    record(member, Kind.RETURNED, reason, reason=attempt.objections[-1], output=attempt.refused)
    if member.driver == Task.Driver.SKILL:
        member.skill_advice = ADVICE + "Its output broke the contract."
    if len(attempt.objections) > contract.retries or not llm.has_model():
        end(member, Task.Status.FAILED, reason)
    else:
        hand_over(member, reason)
