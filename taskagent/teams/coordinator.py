"""The next move of a team, whatever its shape.

All but the lead's model runs under the parent's lock, from what is stored. The parent then lets go of its worker, and a
member's report wakes it.
"""

from taskagent.tasks.lease import release
from taskagent.tasks.models import Task
from taskagent.tasks.moves import Coordinate, Move
from taskagent.tasks.phrases import say
from taskagent.tasks.questions import ask_for_more
from taskagent.teams import budgets, lead, mesh
from taskagent.teams.board import Board, State
from taskagent.teams.failures import ask_about_failures, fall_back, undecided
from taskagent.teams.merging import merge, merge_late_claims
from taskagent.teams.messages import escalation
from taskagent.teams.messages.stalls import break_stall
from taskagent.teams.opening import open_ready_places
from taskagent.teams.places import before_merge
from taskagent.teams.result import finish
from taskagent.teams.staffing import staff
from taskagent.teams.steering import requeue


def next_move(board: Board) -> Move:
    if board.awaits_plan:
        return lead.plan(board)
    if failed := next((subtask for subtask in undecided(board) if lead.has_a_say(board, subtask)), None):
        return lead.recover(board, failed)
    return escalation.next_move(board.parent) or Coordinate(_coordinate)


def _coordinate(parent: Task) -> None:
    board = Board(parent)
    _recover(board)
    if undecided(board):  # a report has come since the move was chosen, and the lead has a say
        return
    open_ready_places(board)
    if mesh.end_on_condition(board):
        return
    early = before_merge(board.places)
    witnesses = [subtask for place in early for subtask in board.filling(place)]
    is_due = not board.run.is_merged and all(board.is_settled(place.name) for place in early)
    if is_due and merge(board, witnesses):
        open_ready_places(board)
    if not _keep_going(board):
        merge_late_claims(board, witnesses)
        finish(board, **mesh.transcript(board))


def _recover(board: Board) -> None:
    """Deals with the failures that are not for the lead's model, and with what was cancelled before a retry."""
    for subtask in board.having(State.CANCELLED):
        requeue(board, subtask, subtask.assignee, why=say("The team’s task goes on again."))
    for subtask in undecided(board):
        if not lead.has_a_say(board, subtask):
            fall_back(board, subtask)


def _keep_going(board: Board) -> bool:
    """Starts what can start, then waits or asks a person. False if there is nothing to do or to wait for."""
    parent = board.parent
    if lacking := staff(board):
        if not mesh.end_on_budget(board, spent := budgets.in_words(parent, lacking)):
            ask_for_more(parent, spent)
    elif board.having(State.RUNNING):
        if not break_stall(board):
            release(parent, wake_at=None)
    elif board.having(State.FAILED):
        ask_about_failures(board)
    else:
        return False
    return True
