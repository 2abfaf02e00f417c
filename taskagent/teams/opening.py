"""Makes the subtasks of each place, once all that it waits for is settled."""

from collections.abc import Mapping
from typing import Any

from approvals.values import storable
from memory.skills.errors import ExpressionError
from memory.skills.scope import Scope
from taskagent.tasks.journal import Kind, record
from taskagent.tasks.phrases import say
from taskagent.teams.board import Board, State
from taskagent.teams.contract import Contract
from taskagent.teams.models import Subtask
from taskagent.teams.places import Place
from taskagent.teams.plan.definition import MAX_SUBTASKS, Member
from taskagent.teams.plan.errors import BrokenContract
from taskagent.teams.plan.graph import CLAIMS
from taskagent.tools.models import File


def open_ready_places(board: Board) -> None:
    while place := next((one for one in board.places.values() if _is_ready(board, one)), None):
        board.run.opened.append(place.name)
        board.run.save(update_fields=["opened"])
        _open(board, place)


def add_subtask(board: Board, member: str, contract: Contract, element: Any = None) -> Subtask:
    """It is queued. `staffing.staff` gives it a child."""
    return _add(board, member, element, contract=contract.model_dump(), priority=contract.priority)


def add_unworkable(board: Board, member: str, element: Any, state: str, why: str) -> Subtask:
    """It has no contract, so nobody can be given it."""
    subtask = _add(board, member, element, state=state, error=storable(why), is_for_person=True)
    kind = Kind.DROPPED if state == State.DROPPED else Kind.REPORTED
    record(
        board.parent,
        kind,
        say("{subtask} cannot start. {why}", subtask=subtask, why=why),
        subtask=subtask.pk,
        state=state,
        error=why,
    )
    return subtask


def _add(board: Board, member: str, element: Any, **fields: Any) -> Subtask:
    place = {"member": member, "assignee": member, "position": len(board.of_member(member))}
    board.subtasks.append(Subtask.objects.create(parent=board.parent, element=storable(element), **place, **fields))
    return board.subtasks[-1]


def _is_ready(board: Board, place: Place) -> bool:
    return place.name not in board.run.opened and all(map(board.is_settled, place.needs))


def _open(board: Board, place: Place) -> None:
    member, element = board.team.members[place.member], place.name if place.assignment else None
    if void := sorted(filter(board.is_void, place.needs)):
        add_unworkable(
            board, place.member, element, State.DROPPED, say("It needs {member}, which has no result.", member=void[0])
        )
        return
    scope, given, files = board.scope(), _given(board, place), _files_within_reach(board, place)
    try:
        scopes = [(element, scope)] if place.assignment or member.for_each is None else _for_each(member, scope)
    except ExpressionError as error:
        add_unworkable(
            board, place.member, element, State.FAILED, say("Its for_each cannot be worked out: {error}", error=error)
        )
        return
    for element, own_scope in scopes:
        try:
            add_subtask(board, place.member, _contract(member, place, own_scope, given, files), element)
        except BrokenContract as broken:
            add_unworkable(board, place.member, element, State.FAILED, broken.reason)


def _contract(member: Member, place: Place, scope: Scope, given: dict[str, Any], files: Mapping[str, str]) -> Contract:
    if (planned := place.assignment) is None:
        return Contract.draw_up(member, scope, given, files)
    contract = Contract.draw_up(member, scope, planned.inputs | given, files, planned.goal)
    return contract.model_copy(update={"priority": planned.priority or member.priority})


def _for_each(member: Member, scope: Scope) -> list[tuple[Any, Scope]]:
    items = scope.render(member.for_each)
    if not isinstance(items, list) or len(items) > MAX_SUBTASKS:
        raise ExpressionError(f"it must give a list of at most {MAX_SUBTASKS} elements.")
    return [(item, Scope({"item": item, "index": index}, scope)) for index, item in enumerate(items)]


def _given(board: Board, place: Place) -> dict[str, Any]:
    """The inputs that it gets without naming them: the stage before, or what the lead said that it needs."""
    if place.assignment:
        return {name: board.filling(board.places[name])[0].result for name in place.assignment.needs}
    before = board.team.stage_before(place.member)
    return {"previous": board.results()[before]} if before else {}


def _files_within_reach(board: Board, place: Place) -> dict[str, str]:
    """The task's attachments, and the files of those that it waits for. It gets the ones that its inputs name."""
    earlier = (subtask for name in place.needs - {CLAIMS} for subtask in board.filling(board.places[name]))
    files = File.objects.filter(task_id__in=[one.child_id for one in earlier if one.state == State.DONE])
    return {**board.parent.attachments, **dict(files.order_by("task_id").values_list("name", "blob"))}
