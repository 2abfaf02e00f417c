"""How a team's task ends: when a mesh stops its peers, and what the result says."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from approvals.phrases import all_of, say
from memory.skills.errors import ExpressionError
from memory.skills.expressions import names_in
from memory.skills.functions import text
from taskagent.tasks.engine.journal import Kind, one_line, record
from taskagent.tasks.engine.lifecycle import end
from taskagent.tasks.models import LockedTask, Task
from taskagent.teams.board import Board, LockedBoard, State, before_merge
from taskagent.teams.format.definition import CLAIMS
from taskagent.teams.models import Claim, Subtask
from taskagent.teams.subtasks import stop

REASONS: dict[str, str] = {
    Task.Status.FAILED: say("No member finished its work."),
    Task.Status.CANCELLED: say("A member was cancelled, so the team could not finish."),
}


def stop_mesh_on_condition(board: LockedBoard) -> bool:
    """Stops the peers if `until` holds, and says whether it did. Re-checks and later members go on."""
    peers = [one for place in before_merge(board.places) for one in board.filling(place) if not one.is_settled]
    if not (peers and _is_met(board)):
        return False
    stop(board, peers, say("The mesh’s condition holds."))
    return True


def stop_mesh_on_budget(board: LockedBoard, spent: Mapping[str, str]) -> bool:
    """Stops a mesh that has spent its budget, and says whether it did. After the merge it asks for more."""
    if board.team.shape != "mesh" or board.run.is_merged:
        return False
    unsettled = [subtask for subtask in board.subtasks if not subtask.is_settled]
    stop(board, unsettled, say("The mesh has spent its budget of {limits}.", limits=all_of(spent.values())))
    return True


def finish(board: LockedBoard) -> None:
    """Ends the parent with the conclusions and each claim. What was left undone comes last, or first if it failed."""
    found, status = [_templated(board) or _conclusions(board), _claims(board)], _status(board)
    if status == Task.Status.SUCCEEDED:
        end(board.parent, status, _paragraphs(*found, _undone(board)) or say("There was nothing to do."))
    else:
        report = _paragraphs(_undone(board), *found)
        end(board.parent, status, say("{why}\n\n{report}", why=REASONS[status], report=report), why=REASONS[status])


def in_markdown(result: Mapping[str, Any]) -> str:
    conclusions = result["conclusions"]
    if not isinstance(conclusions, str):
        conclusions = f"```json\n{json.dumps(conclusions, ensure_ascii=False, indent=2)}\n```"
    return f"{conclusions}\n\n{result['evidence']['summary']} (Confidence: {result['confidence']:.0%})"


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _status(board: LockedBoard) -> str:
    """A team is cancelled if a person cancelled all the work of one place. A mesh may stop peers and succeed."""
    if board.team.shape == "mesh":
        has_nothing = board.subtasks and not board.having(State.DONE) and not _is_met(board)
        return Task.Status.FAILED if has_nothing else Task.Status.SUCCEEDED
    void = (place for name, place in board.places.items() if board.is_void(name))
    children = [subtask.child_id for place in void for subtask in board.filling(place) if subtask.child_id]
    if Task.objects.filter(pk__in=children, status=Task.Status.CANCELLED).exists():
        return Task.Status.CANCELLED
    return Task.Status.FAILED if board.subtasks and not board.having(State.DONE) else Task.Status.SUCCEEDED


def _templated(board: LockedBoard) -> str:
    try:
        return text(board.scope(with_messages=True).render(board.team.result)).strip()
    except ExpressionError as error:
        warning = say("The team’s template for its result cannot be filled in: {error}", error=error)
        record(board.parent, Kind.WARNING, warning)
        return ""


def _conclusions(board: Board) -> str:
    """The results of the members that no other member waited for."""
    places = [place for name, place in board.places.items() if not board.is_void(name)]
    used = {name for place in places for name in place.needs}
    used |= {place.name for place in before_merge(board.places) if CLAIMS in used}
    last = (subtask for place in places if place.name not in used for subtask in board.filling(place))
    return "\n\n".join(f"## {one}\n\n{in_markdown(one.result)}" for one in last if one.state == State.DONE)


def _claims(board: Board) -> str:
    lines = [line for claim in board.parent.claims.all() for line in _lines(claim)]
    return "\n".join(["## Claims\n", *lines]) if lines else ""


def _lines(claim: Claim) -> Iterator[str]:
    yield f"- **{claim.status.capitalize()}:** {one_line(claim.statement, 500).rstrip('.')}. {claim.why}"
    for one in claim.evidence:
        said = one_line(f"{text(one['value'])[:100]}, in {one['source']}")
        cited = f"{one['member']}, task #{one['task']}, event {', '.join(map(str, one['events']))}"
        yield f"  - {'For' if one['supports'] else 'Against'}: {said} ({cited})"


def _undone(board: Board) -> str:
    dropped = [subtask for subtask in board.having(State.DROPPED) if subtask.member != Subtask.RECHECK]
    return "\n".join(["## Not done\n", *(f"- {one}: {one_line(one.error)}" for one in dropped)]) if dropped else ""


def _is_met(board: LockedBoard) -> bool:
    if not board.team.until:
        return False
    try:
        return board.scope(with_messages=True).render(board.team.until) is True
    except ExpressionError as error:
        if names_in(board.team.until) & board.team.members.keys() <= board.results().keys():
            warning = say("The mesh’s condition cannot be worked out, so it does not hold: {error}", error=error)
            _warn_once(board.parent, warning)
        return False


def _warn_once(parent: LockedTask, warning: str) -> None:
    if not any(data.get("until") for data in parent.events.filter(kind=Kind.WARNING).values_list("data", flat=True)):
        record(parent, Kind.WARNING, warning, until=True)
