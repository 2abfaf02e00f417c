"""A member's result: all that others ever see of it."""

from typing import Annotated, Any

from pydantic import Field

from memory.skills.errors import ExpressionError
from memory.skills.scope import Scope
from taskagent.teams.plan.definition import Fields, Member
from taskagent.teams.plan.errors import BrokenContract
from taskagent.teams.plan.replies import read_reply
from taskagent.teams.plan.schemas import misfit

Steps = Annotated[list[int | str], Field(max_length=200)]  # step numbers, or the ids of a skill's steps


class Evidence(Fields):
    summary: str = Field(pattern=r"\S", max_length=1000)
    steps: Steps = []


class Claim(Fields):
    subject: str = Field(pattern=r"\w", max_length=200)
    value: Any
    statement: str = Field(default="", max_length=500)
    source: str = Field(pattern=r"\S", max_length=2000)
    steps: Steps = []


class Result(Fields):
    conclusions: Any
    evidence: Evidence
    confidence: float = Field(ge=0, le=1)
    claims: list[Claim] = Field(default=[], max_length=200)


def read_result(text: str, member: Member) -> Result:
    """Raises BrokenContract."""
    result = read_reply(text, Result)
    if reason := misfit(result.conclusions, member.output, "conclusions") or _failed_check(result, member.check):
        raise BrokenContract(reason)
    return result


def _failed_check(result: Result, check: str) -> str:
    try:
        holds = not check or Scope(result.model_dump()).render(check) is True
    except ExpressionError as error:
        return f"The check cannot be worked out: {error}"
    return "" if holds else f"The check does not hold: {check.strip()}"
