"""A driver gives a task its next move. The engine has the model, the skill and the undo. Other apps register more."""

from __future__ import annotations

from typing import TYPE_CHECKING

from django.utils.module_loading import import_string

if TYPE_CHECKING:  # apps register while Django starts, which must not load the engine
    from collections.abc import Collection, Iterable

    from taskagent.accounts.models import Account
    from taskagent.tasks.engine.moves import Move
    from taskagent.tasks.models import LockedTask, Step, Task
    from taskagent.tools.tool import Tool

MEMBER = "member"  # the name for every task that works for a parent. The others are the values of `Task.driver`.
_paths = {
    "model": f"{__name__}.model.ModelDriver",
    "skill": f"{__name__}.skill.SkillDriver",
    "undo": f"{__name__}.undo.UndoDriver",
}


class Driver:
    """Only `next_move` is required. A task of an outside agent, which makes its own moves, gets these defaults.

    A worker asks one instance for all of a task's moves, until it lets the task go.
    """

    waiting_tools: Collection[str] = ()  # those of whose steps `must_wait` is asked

    def next_move(self, task: Task) -> Move:
        """Works out what the task does next, with no lock held."""
        raise NotImplementedError

    def adapt(self, move: Move) -> Move:
        """The move to make in place of one that the loop is about to make."""
        return move

    def extra_tools(self, task: Task) -> Iterable[Tool]:
        return ()

    def must_wait(self, task: LockedTask, step: Step) -> bool:
        """Whether a step that has passed the gate cannot start yet. If so, the driver resumes the task later."""
        return False

    def on_start(self, task: LockedTask) -> None:
        """The task has just been stored."""

    def on_answer(self, task: LockedTask, question: Step, answer: str, by: Account) -> None:
        """A person has answered a question that the engine itself does not act on."""

    def on_end(self, task: LockedTask, status: str, by: Account | None) -> None:
        """The task is about to end with this status."""

    def on_revive(self, task: LockedTask, parent: LockedTask) -> None:
        """A child task that had ended goes on again. Raises Conflict if it may not."""


def register(name: str, path: str) -> None:
    """`path` is the dotted name of a Driver class, which is imported when a task first needs it."""
    _paths[name] = path


def driver_of(task: Task) -> Driver:
    name = "undo" if task.is_undo else MEMBER if task.is_member else task.driver
    return Driver() if task.is_outside and not task.is_undo else import_string(_paths[name])()
