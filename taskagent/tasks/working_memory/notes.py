"""A task's note, from its start to its release."""

from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.tasks.journal import Kind, record
from taskagent.tasks.models import Note, Task
from taskagent.tasks.moves import Fold
from taskagent.tasks.phrases import say

MAX_BLOCKERS = 10
MAX_INSTRUCTIONS_LENGTH = 12_000  # all of them are in every prompt


def note_of(task: Task) -> Note:
    """For an ended task, an unsaved copy of the note as the journal has it."""
    with suppress(Note.DoesNotExist):
        return Note.objects.get(pk=task.pk)
    ending = task.events.filter(kind=Kind.ENDED).last()
    return Note(task=task, **(ending.data["note"] if ending else {}))


def release(task: Task) -> dict[str, Any]:
    """Returns what the note held, for the journal."""
    contents = note_of(task).contents()
    Note.objects.filter(task=task).delete()
    return contents


def hand_on(earlier: Task, task: Task) -> None:
    """The new task has steps and a plan of its own, and keeps what the earlier one found out."""
    kept = note_of(earlier).contents()
    names = ("title", "last_action", "blockers", "resources", "instructions", "digest")
    Note.objects.filter(task=task).update(**{name: kept[name] for name in names})


def log_success(task: Task, summary: str, tool: str) -> None:
    note = Note.objects.filter(pk=task.pk)
    if not note.filter(blockers=[]).update(last_action=summary):
        blockers = [text for text in note_of(task).blockers if not text.startswith(f"{tool} ")]
        note.update(last_action=summary, blockers=blockers)


def log_failure(task: Task, summary: str) -> None:
    """`summary` starts with the tool's name, by which its next success clears it."""
    blockers = [text for text in note_of(task).blockers if text != summary]
    Note.objects.filter(task=task).update(last_action=summary, blockers=[*blockers, summary][-MAX_BLOCKERS:])


def fold(task: Task, move: Fold) -> None:
    Note.objects.filter(task=task).update(digest=move.digest, folded_through=move.through)
    how = say("by the model") if move.is_written else say("with no model")
    record(
        task,
        Kind.FOLDED,
        say("Steps up to {number} were folded into a digest, {how}.", number=move.through, how=how),
        digest=move.digest,
    )


def add_instruction(task: Task, text: str) -> None:
    instructions = [*note_of(task).instructions, text]
    if sum(map(len, instructions)) > MAX_INSTRUCTIONS_LENGTH:
        raise ValidationError(_("This task has been given all the instructions that its prompt has room for."))
    Note.objects.filter(task=task).update(instructions=instructions)
