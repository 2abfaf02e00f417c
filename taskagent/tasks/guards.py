"""When an agent should not be left to go on by itself."""

from collections.abc import Sequence

from approvals.models import Action
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.tasks.working_memory.note_tools import SaveNote, SetPlan, UpdateNote
from taskagent.tasks.working_memory.recent import PastTurn

WATCHED_STEPS = 18  # whether or not they have been folded
NOTE_KEEPING = {SetPlan.name, SaveNote.name, UpdateNote.name}
FAILED_TURNS = 3  # the failure, and two new plans
LOOP_TURNS = {1: 4, 2: 6, 3: 9}  # for each length of cycle, how many turns make it a loop


def spent(task: Task, steps_wanted: int = 0) -> dict[str, str]:
    """The limits that the task has reached, each with its words."""
    is_reached = {
        "max_steps": task.step_count + steps_wanted > task.max_steps and steps_wanted,
        "max_tokens": task.input_tokens + task.output_tokens >= task.max_tokens,
        "max_cost": task.cost >= task.max_cost,
        "max_minutes": task.worked_seconds >= 60 * task.max_minutes,
    }
    return {name: in_words(name, getattr(task, name)) for name in is_reached if is_reached[name]}


def in_words(limit: str, amount: object) -> str:
    return {
        "max_steps": say("{count} steps", count=f"{amount:,}"),
        "max_tokens": say("{count} tokens", count=f"{amount:,}"),
        "max_cost": f"${amount:,.2f}",
        "max_minutes": say("{count} minutes of work", count=f"{amount:,}"),
    }[limit]


def trouble(task: Task, turns: Sequence[PastTurn]) -> str:
    """Why the agent seems stuck, or nothing. Only turns since a person last told it to go on count."""
    replies = [[step.action for step in turn.steps] for turn in turns if turn.steps[0].number > task.trusted_through]
    # Keeping notes between two failures is no progress. Keeping the same notes over and over is still a loop.
    attempts = [work for reply in replies if (work := [action for action in reply if action.tool not in NOTE_KEEPING])]
    last = attempts[-FAILED_TURNS:]
    if len(last) == FAILED_TURNS and all(action.status == Action.Status.FAILED for work in last for action in work):
        action = last[-1][-1]
        return say(
            "The agent's last {count} attempts all failed. {tool} said: {error}",
            count=FAILED_TURNS,
            tool=action.tool,
            error=action.error[:500],
        )
    return _loop(attempts) or _loop(replies)


def _loop(replies: list[list[Action]]) -> str:
    """A call that gives something new each time, as polling does, is no loop."""
    moves = [[(one.revision.fingerprint, one.status, _gist(one.result)) for one in reply] for reply in replies]
    for period, count in LOOP_TURNS.items():
        if len(moves) >= count and moves[-count + period :] == moves[-count:-period]:
            tools = dict.fromkeys(action.tool for reply in replies[-period:] for action in reply)
            return say(
                "The agent is going round in circles: it keeps calling {names} to the same effect.",
                names=", ".join(tools),
            )
    return ""


def _gist(result: object) -> object:
    """Each large result has a variable of its own, even if it is the same as the last."""
    match result:
        case {"$var": _, "checksum": checksum}:
            return checksum
    return result
