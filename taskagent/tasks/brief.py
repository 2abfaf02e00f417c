"""Checks what someone wants done, for a task, a template or a schedule."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.masking import placeholders_in
from approvals.values import require_storable
from taskagent.tasks.models import Agent, Brief, Task, TaskType

MAX_GOAL = 20_000
MAX_CONSTRAINTS = 20
MAX_CONSTRAINT = 1000
MAX_TYPE_NAME = 100
MAX_ATTACHMENTS = 20


def fill_in(
    brief: Brief,
    goal: str,
    *,
    constraints: Sequence[str] = (),
    task_type: str = "",
    agent: Agent | None = None,
    attachments: Mapping[str, str] | None = None,
    team: Any = None,
) -> None:
    """`team` is a Team, which this layer knows only by name."""
    brief.goal = goal.strip()
    brief.constraints = [text.strip() for text in constraints if text.strip()]
    brief.attachments = dict(attachments or {})
    _validate(brief, task_type)
    brief.agent = agent or Agent.default()
    brief.type, brief.team = TaskType.named(task_type), team


def fields_of(brief: Brief) -> dict[str, Any]:
    """What `fill_in` and `submit` take to ask for the same again."""
    names = ("goal", "constraints", "agent", "attachments", "team")
    return {name: getattr(brief, name) for name in names} | {"task_type": brief.type_name}


def whole_request(brief: Brief) -> dict[str, Any]:
    """As `fields_of`. A reply makes no sense alone, so it comes with all that was asked and attached before it."""
    chain = [brief]
    while isinstance(first := chain[0], Task) and first.follows:
        chain.insert(0, first.follows)
    attachments = {name: sha256 for each in chain for name, sha256 in each.attachments.items()}
    return fields_of(brief) | {"goal": "\n\n".join(each.goal for each in chain), "attachments": attachments}


def _validate(brief: Brief, task_type: str) -> None:
    if not brief.goal:
        raise ValidationError(_("The goal is empty. Say what should be done."))
    if len(brief.goal) > MAX_GOAL:
        raise ValidationError(_("The goal can have at most %(limit)d characters.") % {"limit": MAX_GOAL})
    if len(brief.constraints) > MAX_CONSTRAINTS or any(len(text) > MAX_CONSTRAINT for text in brief.constraints):
        words = _("A task can have at most %(count)d constraints of %(length)d characters each.")
        raise ValidationError(words % {"count": MAX_CONSTRAINTS, "length": MAX_CONSTRAINT})
    if len(task_type) > MAX_TYPE_NAME:
        raise ValidationError(_("A task type can have at most %(limit)d characters.") % {"limit": MAX_TYPE_NAME})
    if len(brief.attachments) > MAX_ATTACHMENTS:
        raise ValidationError(_("A task can have at most %(limit)d attachments.") % {"limit": MAX_ATTACHMENTS})
    if not isinstance(brief, Task) and (used := placeholders_in([brief.goal, brief.constraints])):
        words = _("%(placeholder)s works only in the task that it came from. Put the credential in a connection.")
        raise ValidationError(words % {"placeholder": min(used)})
    for name, value in {"goal": brief.goal, "constraints": brief.constraints, "task_type": task_type}.items():
        require_storable(value, name)
