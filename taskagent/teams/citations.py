"""Ties a result to its member's journal. It can cite only calls that were made, and sources that those calls read."""

from collections.abc import Sequence
from typing import Any

from approvals.models import Action, Revision
from taskagent.tasks.journal import Kind
from taskagent.tasks.models import Step, Task
from taskagent.tasks.propose import OWN_TOOL_NAMES
from taskagent.teams.plan.crosscheck import source_key
from taskagent.teams.plan.errors import BrokenContract
from taskagent.teams.plan.results import Claim, Result
from taskagent.teams.plan.talk import SEND, TO_LEAD, WAIT
from taskagent.teams.readings import Reading

Cited = Sequence[int | str]


def with_events(member: Task, result: Result) -> dict[str, Any]:
    """The result as others see it, with the numbers of the events that it rests on. Raises BrokenContract."""
    calls = _Calls(member)
    stored = result.model_dump()
    stored["evidence"] |= {"task": member.pk, "events": calls.events_of(calls.cited(result.evidence.steps))}
    written = _written_by_team(member) if result.claims else set()
    for claim, kept in zip(result.claims, stored["claims"], strict=True):
        if source_key(claim.source) in written:
            raise BrokenContract(f"The claim about {claim.subject} has no source: the team wrote {claim.source}.")
        steps = calls.behind(claim, claim.steps or result.evidence.steps)
        readings = [calls.readings[step.pk] for step in steps]
        kept["events"] = calls.events_of(steps)
        kept["is_found"] = any(reading.passage.holds(claim.value) for reading in readings)
        kept["origins"] = sorted({origin for reading in readings for origin in reading.origins})
    return stored


class _Calls:
    def __init__(self, member: Task) -> None:
        outcomes = member.events.filter(kind__in=[Kind.SUCCEEDED, Kind.FAILED, Kind.ANSWERED, Kind.REJECTED])
        self._outcomes = dict(outcomes.exclude(step=None).values_list("step", "seq"))
        self._steps = [step for step in member.history().with_actions() if step.pk in self._outcomes]
        done = [step for step in self._steps if step.action.status == Action.Status.SUCCEEDED]
        self.readings = {step.pk: Reading(step, _touched(step.action)) for step in done}

    def cited(self, references: Cited) -> list[Step]:
        found = []
        for reference in references:
            if not (steps := [step for step in self._steps if str(reference) in _names(step)]):
                made = ", ".join(f"{step.number} ({step.action.tool})" for step in self._steps[-30:]) or "none"
                raise BrokenContract(f"It cites step {reference}, which was never made. Its steps are: {made}.")
            found += steps
        return found

    def behind(self, claim: Claim, references: Cited) -> list[Step]:
        source = source_key(claim.source)
        reads = (step for step in self.cited(references) if step.pk in self.readings)
        if steps := [step for step in reads if source in self.readings[step.pk].sources]:
            return steps
        raise BrokenContract(
            f"The claim about {claim.subject} has the source {claim.source}, which no cited call read."
        )

    def events_of(self, steps: Sequence[Step]) -> list[int]:
        return sorted({self._outcomes[step.pk] for step in steps})


def _written_by_team(member: Task) -> set[str]:
    """A copy that one member made for another would pass for a second source."""
    made = Revision.objects.filter(action__step__task__parent=member.parent_id, action__status=Action.Status.SUCCEEDED)
    as_run = dict(made.order_by("number").values_list("action", "facts"))
    return {source_key(name) for facts in as_run.values() for name in facts["targets"]}


def _names(step: Step) -> set[str]:
    """Its number, a skill's id for it, and the id under which a model is shown it."""
    return {str(step.number), step.label, step.call_id}


def _touched(action: Action) -> set[str]:
    """One call of a tool that says nothing of what it reads is known by its address, or else by the tool's name."""
    if action.tool in OWN_TOOL_NAMES | {SEND, TO_LEAD, WAIT}:  # what a peer said is no second source
        return set()
    facts, args = action.revision.facts, action.revision.args
    addresses = [value for name, value in args.items() if name in ("url", "uri", "path") and isinstance(value, str)]
    return set(map(source_key, [*facts["paths"], *facts["tables"]] or addresses or [action.tool]))
