"""A team's result: what its members concluded, each claim with its evidence, and what was left undone."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from memory.skills.errors import ExpressionError
from memory.skills.functions import text
from taskagent.tasks.journal import Kind, one_line, record
from taskagent.tasks.lifecycle import end
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.teams import mesh
from taskagent.teams.board import Board, State
from taskagent.teams.models import Claim, Subtask
from taskagent.teams.places import before_merge
from taskagent.teams.plan.graph import CLAIMS


def finish(board: Board, **more: Any) -> None:
    """Ends the locked parent, once its claims are merged. `more` are further names for the team's template."""
    parts = [_templated(board, more) or _conclusions(board), _claims(board), _undone(board)]
    end(board.parent, _status(board), "\n\n".join(filter(None, parts)) or say("There was nothing to do."))


def in_markdown(result: Mapping[str, Any]) -> str:
    conclusions = result["conclusions"]
    if not isinstance(conclusions, str):
        conclusions = f"```json\n{json.dumps(conclusions, ensure_ascii=False, indent=2)}\n```"
    return f"{conclusions}\n\n{result['evidence']['summary']} (Confidence: {result['confidence']:.0%})"


def _status(board: Board) -> str:
    """A team that lost a whole member to a person's no has not done what it was asked."""
    if board.team.shape == "mesh":
        return mesh.status(board)
    void = [
        subtask.child_id
        for name, place in board.places.items()
        if board.is_void(name)
        for subtask in board.filling(place)
    ]
    if Task.objects.filter(pk__in=[pk for pk in void if pk], status=Task.Status.CANCELLED).exists():
        return Task.Status.CANCELLED
    return Task.Status.FAILED if board.subtasks and not board.having(State.DONE) else Task.Status.SUCCEEDED


def _templated(board: Board, more: Mapping[str, Any]) -> str:
    try:
        return text(board.scope(**more).render(board.team.result)).strip()
    except ExpressionError as error:
        record(
            board.parent,
            Kind.WARNING,
            say("The team’s template for its result cannot be filled in: {error}", error=error),
        )
        return ""


def _conclusions(board: Board) -> str:
    """Of the members on whose work no other built."""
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
