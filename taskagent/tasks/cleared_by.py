"""On whose word a call runs. An agent with permissions of its own needs to know before it sets them aside."""

from enum import StrEnum

from approvals.models import Effect
from taskagent.tasks.models import Step

# The shipped rules that allow from the start. Editing one, perhaps to narrow it, does not make it an admin's choice.
DEFAULT_PASSES = {"reads", "own-files"}


class ClearedBy(StrEnum):
    PERSON = "person"
    ALLOWANCE = "allowance"
    RULE = "rule"
    DEFAULT = "default"
    OBSERVATION = "observation"


def cleared_by(step: Step) -> ClearedBy:
    """Of a step that has been cleared."""
    revision = step.action.revision
    if step.is_observed:
        return ClearedBy.OBSERVATION
    if revision.effect != Effect.ALLOW or revision.author_id:
        return ClearedBy.PERSON
    if not revision.rule_name:
        return ClearedBy.ALLOWANCE
    return ClearedBy.DEFAULT if revision.rule and revision.rule.shipped_as in DEFAULT_PASSES else ClearedBy.RULE
