"""The steps since the digest, as the model is told of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from approvals.arguments import changes
from approvals.models import Action
from taskagent.tasks.models import Event, Step, Task
from taskagent.tasks.working_memory.variables import as_text, room_for
from taskagent.tools.llm.conversation import ToolCall, Turn

ARGUMENT_LENGTH = 2000
TURN_LENGTH = 24_000
REASON_LENGTH = 1000


@dataclass(frozen=True)
class PastTurn:
    """One reply's steps, all of them settled."""

    steps: Sequence[Step]
    told: Turn

    @cached_property
    def length(self) -> int:
        return len(self.told.text) + sum(len(as_text(call.args)) + len(outcome) for call, outcome in self.told.outcomes)


def turns_after(task: Task, number: int) -> list[PastTurn]:
    return as_turns(standing(task.history().filter(number__gt=number).with_actions()))


def as_turns(steps: Sequence[Step]) -> list[PastTurn]:
    return [_turn(list(group)) for _, group in groupby(steps, key=lambda step: step.turn)]


def standing(steps: Iterable[Step]) -> list[Step]:
    """A rerun has its original's number, and stands in for it."""
    return list({step.number: step for step in steps}.values())


def clip(value: Any, room: int) -> str:
    text = as_text(value)
    return text if len(text) <= room else f"{text[:room]}[… {len(text) - room:,} more characters are not shown]"


def _turn(steps: list[Step]) -> PastTurn:
    share = max(TURN_LENGTH // len(steps), 200)
    outcomes = [(_call(step, min(ARGUMENT_LENGTH, share // 4)), _outcome(step, room_for(step))) for step in steps]
    return PastTurn(steps, Turn(clip(steps[0].action.reason, REASON_LENGTH), outcomes))


def _call(step: Step, room: int) -> ToolCall:
    given = step.given or _unedited_args(step.action)
    args = {name: value if len(as_text(value)) <= room else clip(value, room) for name, value in given.items()}
    return ToolCall(step.call_id, step.action.tool, args)


def _unedited_args(action: Action) -> Any:
    return (action.revision if action.revision.number == 1 else action.revisions.all()[0]).args


def _outcome(step: Step, room: int) -> str:
    action = step.action
    match action.status:
        case Action.Status.SUCCEEDED:
            ending = clip(action.result, room)
        case Action.Status.FAILED:
            ending = f"The call failed: {clip(action.error, room)}"
        case _:
            ending = f"The call was {action.status}, and did not run. Reason: {action.comment or 'none was given.'}"
    return "\n\n".join([*(_what_people_did(step, room) if action.decided_at or action.attempts > 1 else ()), ending])


def _what_people_did(step: Step, room: int) -> list[str]:
    action = step.action
    edits = changes(_unedited_args(action), action.revision.args)
    told = [f"A person edited the call before approving it: {clip(edits, room)}"] if edits else []
    for event in step.events.filter(kind__in=[Event.Kind.EDITED, Event.Kind.APPROVED, Event.Kind.LATE]):
        if event.kind == Event.Kind.LATE:
            told.append(event.summary)
        elif event.data.get("comment"):
            told.append(f"An approver said: {event.data['comment']}")
    return list(dict.fromkeys(told))
