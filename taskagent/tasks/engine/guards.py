"""A task's budget, and the signs that its agent is stuck."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from approvals.masking import masked
from approvals.models import Action
from approvals.phrases import say
from taskagent.tasks.engine.find_tools import FindTools
from taskagent.tasks.engine.journal import Kind, one_line, record
from taskagent.tasks.engine.task_jobs import REPORT
from taskagent.tasks.models import Agent, Event, LockedTask, Task, Usage
from taskagent.tasks.working_memory.recent import PastStep, PastTurn
from taskagent.tasks.working_memory.tools import UpdateNote
from taskagent.tools import llm
from taskagent.tools.config import Config
from taskagent.tools.llm.conversation import Reply

WATCHED_STEPS = 18  # whether or not they have been folded
SCANNED_REASONING = 4000  # characters: masked before they are cut, so that no credential is cut in two
NO_PROGRESS = {UpdateNote.name, FindTools.name}
FAILED_TURNS = 3  # the failure, and two new plans
LOOP_TURNS = {1: 4, 2: 6, 3: 9}  # for each length of cycle, how many turns make it a loop


def spent(task: Task, steps_wanted: int = 0) -> dict[str, str]:
    """The limits that the task has reached: each one's field name, and its amount in words."""
    is_reached = {
        "max_steps": task.step_count + steps_wanted > task.max_steps and steps_wanted,
        "max_tokens": task.usage.budget_tokens >= task.max_tokens,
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


def unpriced_tiers(config: Config) -> list[str]:
    """The tiers whose calls no budget in dollars can count."""
    return [tier for tier in Agent.Tier.values if llm.has_model(config) and not llm.abilities(config, tier).has_price]


def caveats(task: Task) -> list[str]:
    """What someone should know of the task's usage before they let it go on."""
    unpriced = say(
        "{count} of its tokens had no price, so its budget of {limit} does not count them. "
        "An admin can set a price in the model’s connection, under Settings, Connections.",
        count=f"{task.unpriced_tokens:,}",
        limit=in_words("max_cost", task.max_cost),
    )
    estimated = say(
        "{count} of its tokens are an estimate, as the model’s server did not report them.",
        count=f"{task.estimated_tokens:,}",
    )
    return [words for words, count in ((unpriced, task.unpriced_tokens), (estimated, task.estimated_tokens)) if count]


def trouble(task: Task, turns: Sequence[PastTurn]) -> str:
    """Why the agent seems stuck, or nothing. Only turns since a person last told it to go on count."""
    replies = [turn for turn in turns if turn[0].number > task.trusted_through]
    # Keeping notes or finding tools between two failures is no progress. Doing the same over and over is still a loop.
    attempts = [work for reply in replies if (work := [step for step in reply if step.tool not in NO_PROGRESS])]
    last = [_failure_of(work) for work in attempts[-FAILED_TURNS:]]
    if len(last) == FAILED_TURNS and all(last) and (step := last[-1]):
        return say(
            "The agent's last {count} attempts all failed. {tool} said: {error}",
            count=FAILED_TURNS,
            tool=step.tool,
            error=step.error[:500],
        )
    return _loop(attempts) or _loop(replies)


def _failure_of(reply: Sequence[PastStep]) -> PastStep | None:
    """Its last call, if all failed. Those that were withdrawn, as they were queued behind a failure, are left out."""
    made = [step for step in reply if step.status != Action.Status.CANCELLED]
    return made[-1] if made and all(step.status == Action.Status.FAILED for step in made) else None


def _loop(replies: Sequence[Sequence[PastStep]]) -> str:
    """Says so if the last replies repeat. A call that gives something new each time, as polling does, is no loop."""
    moves = [[(one.fingerprint, one.status, _gist(one.result)) for one in reply] for reply in replies]
    for period, count in LOOP_TURNS.items():
        if len(moves) >= count and moves[-count + period :] == moves[-count:-period]:
            tools = dict.fromkeys(step.tool for reply in replies[-period:] for step in reply)
            return say(
                "The agent is going round in circles: it keeps calling {names} to the same effect.",
                names=", ".join(tools),
            )
    return ""


def _gist(result: object) -> object:
    """What to compare a result by. For a large one that is its checksum, since each gets a new variable."""
    match result:
        case {"$var": _, "checksum": checksum}:
            return checksum
    return result


def account_for(task: LockedTask, reply: Reply) -> None:
    """Adds a model's reply to the task's usage and journal, whether or not its move is then made."""
    book(task, reply)
    wanted = ", ".join(call.tool for call in reply.calls)
    answered = say("The model answered.") if reply.text else say("The model gave no answer that could be used.")
    record(
        task,
        Kind.REPLIED,
        say("The model wants to call {tools}.", tools=wanted) if wanted else answered,
        reasoning=one_line(masked(task.config.scrub(reply.reasoning[:SCANNED_REASONING]))),
        **usage_data(reply),
    )
    for warning in reply.warnings:
        record(task, Kind.WARNING, warning)


def book(task: LockedTask, reply: Reply) -> None:
    task.add_reply(reply)
    if task.is_member and task.has_ended:  # cancelled while the model thought, so its parent's books lack this
        REPORT.set_due(task)


def usage_data(reply: Reply) -> dict[str, Any]:
    """What a reply used, for its event."""
    names = ("model", "input_tokens", "output_tokens", "cached_tokens", "is_priced", "is_estimated")
    return {name: getattr(reply, name) for name in names} | {"cost": float(reply.cost)}


def usage_in(replied: Event) -> Usage:
    """What one reply used, from its event. In one that does not say, only a cost shows that there was a price."""
    data = replied.data
    read, written, cost = data.get("input_tokens", 0), data.get("output_tokens", 0), Decimal(str(data.get("cost", 0)))
    return Usage(
        input_tokens=read,
        output_tokens=written,
        cached_tokens=data.get("cached_tokens", 0),
        unpriced_tokens=0 if data.get("is_priced", cost) else read + written,
        estimated_tokens=read + written if data.get("is_estimated") else 0,
        cost=cost,
    )


def account_for_lost_reply(task: LockedTask, billed: Reply | None) -> None:
    """Journals an interrupted model call, with what is known of its tokens if the model had begun to answer."""
    if billed:
        account_for(task, billed)
        warning = say("The model call was interrupted. Its tokens so far are estimated.")
    else:
        warning = say(
            "The model call was interrupted. Its provider may charge for it, but its tokens are not counted here."
        )
    record(task, Kind.WARNING, warning)
