import pytest

from taskagent.tasks.engine.task_jobs import LEARN
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.verbs.undo import undo
from tests.driving import approve, pending, run, start


def write(name, content):
    return "write_file", {"path": f"workspace/{name}.txt", "content": content}


def approve_all(task, by):
    """Returns the task once it has ended, with the learning of every task done."""
    while waiting := pending(run(task)):
        approve(waiting[0], by)
    for pk in LEARN.pending().values_list("task", flat=True):
        learn(pk)
    return task


def undone(step, by, reason=""):
    """Undoes the step, and returns the step that did."""
    undoing = undo(step.task.step(step.pk), by, reason=reason)
    return approve_all(undoing.task, by).step(undoing.pk)


@pytest.fixture
def files(settings):
    """Makes two files, and reads them."""
    for name in "ab":
        (settings.WORKSPACE / f"{name}.txt").write_text("old")
    return lambda: [(settings.WORKSPACE / f"{name}.txt").read_text() for name in "ab"]


@pytest.fixture
def made(model, operator, files):
    """A task that has made these calls, each with an approval, and ended."""

    def made(*calls, **brief):
        model.play(*([call] for call in calls), "Done.")
        return approve_all(start(operator, **brief), operator)

    return made
