"""When an agent should not be left to go on by itself."""

from collections.abc import Sequence

from approvals.models import Action
from taskagent.tasks.models import Task
from taskagent.tasks.working_memory.recent import PastTurn

FAILED_TURNS = 3  # the failure, and two new plans
LOOP_TURNS = {1: 4, 2: 6, 3: 9}  # for each length of cycle, how many turns make it a loop


def spent(task: Task, steps_wanted: int = 0) -> dict[str, str]:
    """The limits that the task has reached, each with its words."""
    limits = {
        "max_steps": (task.step_count + steps_wanted > task.max_steps and steps_wanted, f"{task.max_steps:,} steps"),
        "max_tokens": (task.input_tokens + task.output_tokens >= task.max_tokens, f"{task.max_tokens:,} tokens"),
        "max_cost": (task.cost >= task.max_cost, f"${task.max_cost:,.2f}"),
        "max_minutes": (task.worked_seconds >= 60 * task.max_minutes, f"{task.max_minutes:,} minutes of work"),
    }
    return {name: words for name, (is_reached, words) in limits.items() if is_reached}


def trouble(task: Task, turns: Sequence[PastTurn]) -> str:
    """Why the agent seems stuck, or nothing. Only turns since a person last told it to go on count."""
    turns = [turn for turn in turns if turn.steps[0].number > task.trusted_through]
    last = turns[-FAILED_TURNS:]
    if len(last) == FAILED_TURNS and all(map(_has_failed, last)):
        action = last[-1].steps[-1].action
        return f"The agent's last {FAILED_TURNS} attempts all failed. {action.tool} said: {action.error[:500]}"
    moves = [_signature(turn) for turn in turns]
    for period, count in LOOP_TURNS.items():
        if len(moves) >= count and moves[-count + period :] == moves[-count:-period]:
            tools = dict.fromkeys(step.action.tool for turn in turns[-period:] for step in turn.steps)
            return f"The agent is going round in circles: it keeps calling {', '.join(tools)} to the same effect."
    return ""


def _has_failed(turn: PastTurn) -> bool:
    return all(step.action.status == Action.Status.FAILED for step in turn.steps)


def _signature(turn: PastTurn) -> list[tuple[str, str, object]]:
    """A call that gives something new each time, as polling does, is no loop."""
    actions = [step.action for step in turn.steps]
    return [(action.revision.fingerprint, action.status, _gist(action.result)) for action in actions]


def _gist(result: object) -> object:
    """Each large result has a variable of its own, even if it is the same as the last."""
    match result:
        case {"$var": _, "checksum": checksum}:
            return checksum
    return result
