"""The tool `undo`, which puts back what a record holds. Only an undo's own task has it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.db import Error

from approvals.analysis import Facts, Kind
from approvals.phrases import say, wording_of
from approvals.proposal import Destination
from taskagent.tasks.engine.undo import records
from taskagent.tasks.engine.undo.state import NOTHING_LEFT, PREVIEW_KIND, WRITTEN, count_in
from taskagent.tasks.models import Step
from taskagent.tools import destinations
from taskagent.tools.config import Config
from taskagent.tools.errors import LocalError
from taskagent.tools.folder import Folder
from taskagent.tools.schema import arguments, field
from taskagent.tools.tool import READS, Args, Grant, Inspection, Tool
from taskagent.tools.undo.record import Fate, Plan, Record
from taskagent.tools.undo.restorers import restorer_of

PICKED = "overwrite"  # the only argument that a person may edit
MAX_PICKED = 5000
MOVED = say("Its connection has been changed or removed since, so an undo might go somewhere else.")


class Undo(Tool):
    name = "undo"
    description = "Puts back what an earlier call changed. What has changed again since is left, unless it is picked."
    schema = arguments(
        "action",
        action=field("integer", "Action", "The id of the action to undo.", minimum=1),
        overwrite=field(
            "array",
            "Conflicts to overwrite",
            "The ids of the rows or files to put back although they have changed since.",
            items={"type": "string", "maxLength": 200},
            maxItems=MAX_PICKED,
            uniqueItems=True,
            default=[],
        ),
    )

    def __init__(self, config: Config) -> None:
        self.config = config

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        original = _original(args)
        record = self._record_of(original)
        plan = restorer_of(record).plan(record, args[PICKED])
        preview = self.config.scrub(_preview_of(plan))
        if not count_in(preview, *WRITTEN, Fate.CONFLICT):
            raise LocalError(_why_nothing_is_left(plan))
        records.keep_items(original, preview, plan.items)
        facts = plan.facts
        if facts.kinds <= READS:  # it has only conflicts, and nobody has picked one yet
            facts = replace(facts, kinds=(facts | Facts.of(Kind.WRITE)).kinds)
        return Inspection(facts, preview, undoability=plan.undoability)

    def destination(self, args: Args) -> Destination | None:
        """Where the original went, as long as its connection still leads there."""
        return self._destination_of(_original(args))

    def run(self, args: Args, grant: Grant) -> Any:
        original, shown = _original(args), grant.preview or {}
        if not count_in(shown, *WRITTEN):
            return _result_of(shown)
        record = self._record_of(original)
        plan = restorer_of(record).restore(record, args[PICKED], shown["digest"], grant.keep)
        done = self.config.scrub(_preview_of(plan))
        if done["counts"] == shown["counts"] and not plan.notes:
            return _result_of(done)
        with suppress(Error):  # the undo has been made, even if its card cannot list the rows
            records.keep_items(original, done, plan.items)
        return _result_of(done) | {records.OUTCOME: done}

    def _record_of(self, original: Step) -> Record:
        went_to, record = self._destination_of(original), records.load(original)
        if went_to and restorer_of(record).destination(record) not in (None, went_to):
            raise LocalError(MOVED)
        return restorer_of(record).knowing(record, records.inexact_undos_since(original))

    def _destination_of(self, original: Step) -> Destination | None:
        if not (stored := original.action.revision.destination):
            return None
        went_to = Destination(**stored)
        same = [one for one in self.config.connections_of(went_to.kind) if one.name == went_to.name]
        if not same or destinations.of_connection(same[0]) != went_to:
            raise LocalError(MOVED)
        return went_to


def _original(args: Args) -> Step:
    if step := Step.objects.filter(action=args["action"]).with_actions().first():
        return step
    raise LocalError(records.EXPIRED)


def _preview_of(plan: Plan) -> dict[str, Any]:
    """It is stored in the clear, so it has none of the plan's items."""
    counts = {
        group: {fate.value: by_fate[fate] for fate in Fate if by_fate.get(fate)}
        for group, by_fate in sorted(plan.counts.items())
    }
    preview = {"kind": PREVIEW_KIND, "counts": {group: one for group, one in counts.items() if one}}
    notes = [{"text": note, "wording": wording_of(note)} for note in plan.notes]
    return preview | {"digest": plan.digest} | ({"notes": notes} if notes else {})


def _result_of(preview: Mapping[str, Any]) -> dict[str, Any]:
    return {fate.value: count_in(preview, fate) for fate in Fate}


def _why_nothing_is_left(plan: Plan) -> str:
    if blocked := next((item for item in plan.items if item.fate == Fate.BLOCKED), None):
        return say("Nothing that is left can be restored. {why}", why=blocked.why)
    return NOTHING_LEFT
