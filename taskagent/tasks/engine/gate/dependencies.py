"""Calls that use what an earlier call of the same reply makes.

Inspected with the others, such a call would fail, or pin and show a file that is about to change. So it is stored as
queued, and only comes before the rules and people when its turn comes.
"""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from approvals.analysis import Flag, Kind
from approvals.masking import texts_in
from approvals.models import Action
from approvals.phrases import say
from approvals.proposal import Proposal
from taskagent.tasks.engine.gate.clearance import look_before_start
from taskagent.tasks.engine.gate.propose import tools_for, with_secrets_checked
from taskagent.tasks.engine.moves import FirstLook, Look
from taskagent.tasks.models import Step, Task
from taskagent.tasks.working_memory.variables import result_of
from taskagent.tools.folder import MAX_NAME_LENGTH
from taskagent.tools.tool import READS, Tool

Table = tuple[str, str]  # the names of its connection and of itself


@dataclass(frozen=True)
class Footprint:
    """What a call uses and what it changes, as far as its inspection shows."""

    looked_at: Collection[str] = ()  # the files and folders on which the inspection rests
    has_failed: bool = False
    uses: Collection[str] = ()
    uses_any_file: bool = False
    changes: Collection[str] = ()
    changes_any_file: bool = False
    may_add_files: bool = False
    tables: frozenset[Table] = frozenset()
    written_tables: frozenset[Table] = frozenset()
    changes_schema: bool = False
    has_breach: bool = False  # which an earlier change to the rows may mend

    @classmethod
    def of(cls, tool: Tool | None, args: Any, proposal: Proposal, looked_at: Collection[str]) -> Self:
        if tool is None:
            return cls()
        facts, place = proposal.facts, proposal.destination.name if proposal.destination else ""
        if proposal.problem:  # so it has no facts
            may_save = tool.may_change_any_file or Kind.CREATE in getattr(tool.possible_facts, "kinds", ())
            # It stopped at the first file that it missed, and any other text in its arguments may name another.
            names = (text for text in texts_in(args) if len(text) <= MAX_NAME_LENGTH) if looked_at else ()
            uses = {*looked_at, *map(posixpath.normpath, names)}
            return cls(looked_at, has_failed=True, uses=uses, changes_any_file=may_save)
        changes_schema = Flag.SCHEMA in facts.flags
        return cls(
            looked_at,
            uses={*looked_at, *map(posixpath.normpath, facts.paths)},
            uses_any_file=tool.may_read_any_file,
            changes=set(map(posixpath.normpath, facts.paths & facts.targets)),
            changes_any_file=tool.may_change_any_file and not facts.kinds <= READS,
            may_add_files=tool.may_change_any_file,
            tables=_tables(place, facts.tables),
            written_tables=_tables(place, facts.tables if changes_schema else facts.targets),
            changes_schema=changes_schema,
            has_breach=bool(proposal.breach and proposal.breach.read_args),
        )

    def depends_on(self, earlier: "Footprint", *, is_queued: bool) -> bool:
        """`is_queued` is of the earlier call. Changes to the rows of an existing table can be decided side by side."""
        if self.looked_at and (earlier.changes_any_file or (earlier.may_add_files and self.has_failed)):
            return True
        if (earlier.changes_schema or is_queued or self.has_breach) and self.tables & earlier.written_tables:
            return True
        if self.uses_any_file and earlier.changes and not earlier.may_add_files:
            return True
        return any(f"{name}/".startswith(f"{used}/") for name in earlier.changes for used in self.uses)


def first_look(task: Task, step: Step) -> FirstLook:
    """Inspects a queued step whose turn has come, and the later ones that wait for no other. No lock is held."""
    queued = task.open_steps().filter(action__status=Action.Status.QUEUED).with_actions()
    ready = [one for one in queued if max(one.waits_for) < step.number]
    awaited = task.history().filter(number__in={number for one in ready for number in one.waits_for})
    tools = tools_for(task)
    setbacks = {one.number: _setback(one, tools.get(one.action.tool)) for one in awaited.with_actions().last_attempts()}
    looks = []
    for one in ready:
        proposal = with_secrets_checked(task, look_before_start(one))
        setback = next(filter(None, map(setbacks.get, one.waits_for)), "")
        looks.append(Look(one.pk, proposal, "" if task.is_undo or _only_replaces(proposal, tools) else setback))
    return FirstLook(looks)


def _setback(awaited: Step, tool: Tool | None) -> str:
    """Why a call that waited for this step cannot count on it, or ""."""
    action, values = awaited.action, {"number": awaited.number, "tool": awaited.action.tool}
    if action.status != Action.Status.SUCCEEDED or (tool and tool.fell_short(result_of(awaited))):
        return say("It may need what step {number} ({tool}) was to make, and that did not succeed.", **values)
    if action.is_edited and (tool is None or tool.may_change_any_file or _has_other_targets(action)):
        return say("It may need what step {number} ({tool}) was to make, and a person changed that call.", **values)
    return ""


def _has_other_targets(edited: Action) -> bool:
    revisions = list(edited.revisions.all())
    first_edit = next(place for place, revision in enumerate(revisions) if revision.author_id)
    return bool(revisions[first_edit - 1].facts["targets"] != edited.revision.facts["targets"])


def _only_replaces(proposal: Proposal, tools: Mapping[str, Tool]) -> bool:
    """Whether the call reads nothing but the files that it changes, so that its new preview says it all."""
    facts, tool = proposal.facts, tools.get(proposal.call.tool)
    if tool is None or tool.may_change_any_file or proposal.files or facts.tables:
        return False
    return bool(facts.paths) and facts.paths <= facts.targets


def _tables(connection: str, names: Iterable[str]) -> frozenset[Table]:
    return frozenset((connection, name.rpartition(".")[2].lower()) for name in names)
