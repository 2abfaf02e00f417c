"""How a mesh ends. Its peers start, draw on the budget and are merged as the members of any team are."""

from collections.abc import Mapping, Sequence
from typing import Any

from memory.skills.errors import ExpressionError
from memory.skills.expressions import names_in
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import all_of, say
from taskagent.teams.board import Board, State
from taskagent.teams.messages.escalation import drop_moot_matters
from taskagent.teams.models import Subtask
from taskagent.teams.places import before_merge
from taskagent.teams.reports import take_report
from taskagent.teams.steering import drop


def end_on_condition(board: Board) -> bool:
    """True if it stopped anyone. The re-check and those who wait for the claims are not peers, and go on."""
    if not board.team.until:
        return False
    peers = [one for place in before_merge(board.places) for one in board.filling(place) if not one.is_settled]
    if not (peers and _is_met(board)):
        return False
    stop(board, peers, say("The mesh’s condition holds."))
    return True


def end_on_budget(board: Board, spent: Mapping[str, str]) -> bool:
    """True if it stopped anyone. Once the claims are merged, a person is asked for more, as in any team."""
    if board.team.shape != "mesh" or board.run.is_merged:
        return False
    unsettled = [subtask for subtask in board.subtasks if not subtask.is_settled]
    stop(board, unsettled, say("The mesh has spent its budget of {limits}.", limits=all_of(spent.values())))
    return True


def stop(board: Board, subtasks: Sequence[Subtask], why: str) -> None:
    """One that has just finished, and whose report is on its way, keeps its result."""
    for subtask in subtasks:
        if subtask.state == State.RUNNING and subtask.child_id:
            with changing(subtask.child_id) as member:
                take_report(board.parent, member)
            subtask.refresh_from_db()
        if not subtask.is_settled:
            drop(board, subtask, why)
    drop_moot_matters(board.parent)


def _is_met(board: Board) -> bool:
    if not board.team.until:
        return False
    try:
        return board.scope(**transcript(board)).render(board.team.until) is True
    except ExpressionError as error:
        if names_in(board.team.until) & board.team.members.keys() <= board.results().keys():
            _warn_once(
                board.parent,
                say("The mesh’s condition cannot be worked out, so it does not hold: {error}", error=error),
            )
        return False


def transcript(board: Board) -> dict[str, Any]:
    """What a mesh's templates see beside those of any team."""
    delivered = board.parent.messages.filter(is_held=False) if board.team.shape == "mesh" else ()
    return {"messages": [message.as_json() for message in delivered]}


def status(board: Board) -> str:
    """To stop some peers is one of its ways to end well."""
    is_empty_handed = board.subtasks and not board.having(State.DONE) and not _is_met(board)
    return Task.Status.FAILED if is_empty_handed else Task.Status.SUCCEEDED


def _warn_once(parent: Task, warning: str) -> None:
    if not any(data.get("until") for data in parent.events.filter(kind=Kind.WARNING).values_list("data", flat=True)):
        record(parent, Kind.WARNING, warning, until=True)
