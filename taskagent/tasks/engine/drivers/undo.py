"""Drives an undo's task. All its calls are presented when it is made, so the only move is to end it."""

from collections.abc import Iterable

from approvals.models import Action
from approvals.phrases import say, sentences
from taskagent.tasks.engine.drivers import Driver
from taskagent.tasks.engine.moves import End, Move
from taskagent.tasks.engine.undo.report import had_nothing_left, undone_task
from taskagent.tasks.engine.undo.state import left_by, notes_of, took_effect
from taskagent.tasks.engine.undo.tool import Undo
from taskagent.tasks.models import Task
from taskagent.tools.tool import Tool

Status = Action.Status


class UndoDriver(Driver):
    def next_move(self, task: Task) -> Move:
        attempts = sorted(task.history().with_actions(), key=lambda step: (took_effect(step.action), step.pk))
        undos = list({step.number: step.action for step in attempts}.values())  # a late answer outweighs a rerun
        return End(_status_after(undos), "" if undos[1:] or undone_task(task) else _outcome_of(undos[0]))

    def extra_tools(self, task: Task) -> Iterable[Tool]:
        return [Undo(task.config)]


def _status_after(undos: list[Action]) -> str:
    statuses = {
        Status.SUCCEEDED if took_effect(one) or (had_nothing_left(one) and undos[1:]) else one.status for one in undos
    }
    if Status.FAILED in statuses:
        return Task.Status.FAILED
    return Task.Status.SUCCEEDED if Status.SUCCEEDED in statuses else Task.Status.CANCELLED


def _outcome_of(undo: Action) -> str:
    if undo.status == Status.FAILED and not took_effect(undo):
        return say("The undo failed. {why}", why=undo.phrase(undo.error))
    if not took_effect(undo):
        return say(
            "Nothing was undone. {why}", why="" if undo.status == Status.SUCCEEDED else undo.phrase(undo.comment)
        )
    if left := left_by(undo):
        return sentences(say("The call was partly undone. Left as they are: {count}.", count=left), *notes_of(undo))
    return sentences(say("The call was undone."), *notes_of(undo))
