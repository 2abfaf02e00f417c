"""What becomes of a failed subtask when no model decides: its fallback takes over, or else a person is asked."""

from taskagent.accounts.models import Account
from taskagent.tasks.journal import one_line
from taskagent.tasks.models import Step
from taskagent.tasks.phrases import say, sentences
from taskagent.tasks.questions import RETRY, STOPPING, ask
from taskagent.teams.board import Board, State
from taskagent.teams.models import Subtask
from taskagent.teams.steering import can_be_reassigned, drop, requeue

GO_ON = say("Go on without")
MAX_NAMED = 5


def undecided(board: Board) -> list[Subtask]:
    return [subtask for subtask in board.having(State.FAILED) if not subtask.is_for_person]


def fall_back(board: Board, subtask: Subtask) -> None:
    """Nobody stands in twice, so two members that fall back on each other come to an end."""
    fallback = subtask.contract["fallback"]
    if subtask.member == Subtask.RECHECK:
        drop(board, subtask, say("Its claim stays uncertain."))
    elif fallback and not subtask.tries.filter(member=fallback).exists():
        requeue(board, subtask, fallback, why=say("It is the fallback of {assignee}.", assignee=subtask.assignee))
    else:
        subtask.is_for_person = True
        subtask.save(update_fields=["is_for_person"])


def ask_about_failures(board: Board) -> None:
    """One question covers them all."""
    failed = board.having(State.FAILED)
    told = [
        say("{subtask} failed: {error}.", subtask=one, error=one_line(one.error).rstrip("."))
        for one in failed[:MAX_NAMED]
    ]
    more = [say("So did {count} more.", count=len(failed) - MAX_NAMED)] if len(failed) > MAX_NAMED else []
    options = (
        {RETRY: say("What failed starts afresh. Nothing else is redone.")}
        if any(map(can_be_reassigned, failed))
        else {}
    )
    options[GO_ON] = say("What depends on it is left out too, and the result says so.")
    question = sentences(*told, *more, say("What should the team do?"))
    ask(board.parent, Step.Purpose.SUBTASK, question, options | STOPPING)


def act_on_answer(board: Board, answer: str, by: Account) -> None:
    for subtask in board.having(State.FAILED):
        if answer == GO_ON:
            drop(board, subtask, say("{by} said so.", by=by), by)
        elif can_be_reassigned(subtask):
            requeue(board, subtask, subtask.assignee, by)
