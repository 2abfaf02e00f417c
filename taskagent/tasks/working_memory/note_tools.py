"""The agent's tools for its own note. They touch nothing outside the task, so they count as reads."""

from typing import Any

from approvals.analysis import Facts, Kind
from taskagent.tasks.models import Note
from taskagent.tasks.working_memory.notes import MAX_BLOCKERS
from taskagent.tools.builtin.schema import arguments, field
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.tool import Args, Grant, Inspection, Tool

STATUSES = ["todo", "doing", "done", "skipped", "blocked"]
LINE = {"type": "string", "minLength": 1, "maxLength": 300}
FIELDS = {
    "task": field("string", "Task", "The task in a few words.", maxLength=200),
    "goal": field("string", "Goal", "What done looks like.", maxLength=1000),
    "percent_done": field("integer", "Percent done", "From 0 to 100.", minimum=0, maximum=100),
    "last_action": field("string", "Last action", "Kept current for you.", maxLength=300),
    "next_step": field("string", "Next step", "What you will do next.", maxLength=500),
    "blockers": field("array", "Blockers", "What stands in the way.", items=LINE, maxItems=MAX_BLOCKERS),
    "resources": field("array", "Resources", "Files, variables and findings to keep.", items=LINE, maxItems=20),
}
COLUMNS = {name: name for name in FIELDS} | {"task": "title"}


def as_the_agent_sees_it(note: Note) -> dict[str, Any]:
    return {name: getattr(note, column) for name, column in COLUMNS.items()}


class WorkingMemoryTool(Tool):
    stays_in_task = True

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        return Inspection(Facts.of(Kind.READ))


class SetPlan(WorkingMemoryTool):
    name = "set_plan"
    description = "Sets your whole plan. Use it for any task of several steps, and again as their statuses change."
    schema = arguments(
        "steps",
        steps=field(
            "array",
            "Steps",
            "In order.",
            maxItems=30,
            items=arguments("step", step=LINE | {"maxLength": 200}, status={"enum": STATUSES, "default": "todo"}),
        ),
    )

    def run(self, args: Args, grant: Grant) -> Any:
        steps = args["steps"]
        behind = sum(step["status"] in ("done", "skipped") for step in steps)
        return _write(grant, plan=steps, percent_done=100 * behind // max(len(steps), 1))


class SaveNote(WorkingMemoryTool):
    name = "save_note"
    description = "Replaces your note. Older steps leave your view, but the note is always shown to you."
    schema = arguments("task", "goal", **FIELDS)

    def run(self, args: Args, grant: Grant) -> Any:
        blank = {name: value for name, value in as_the_agent_sees_it(Note()).items() if name != "percent_done"}
        return _write(grant, **{COLUMNS[name]: value for name, value in (blank | args).items()})


class UpdateNote(WorkingMemoryTool):
    name = "update_note"
    description = "Changes only the given fields of your note."
    schema = arguments(**FIELDS) | {"minProperties": 1}

    def run(self, args: Args, grant: Grant) -> Any:
        return _write(grant, **{COLUMNS[name]: value for name, value in args.items()})


class ReadNotes(WorkingMemoryTool):
    name = "read_notes"
    description = "Gives your note, your plan and the digest of older steps."
    schema = arguments()

    def run(self, args: Args, grant: Grant) -> Any:
        note = Note.objects.filter(task=grant.folder.task_id).first() or Note()
        return as_the_agent_sees_it(note) | {"plan": note.plan, "digest": note.digest}


def _write(grant: Grant, **columns: Any) -> str:
    if not Note.objects.filter(task=grant.folder.task_id).update(**columns):
        raise ToolError("The task has ended.")
    return "Saved."
