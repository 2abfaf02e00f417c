"""A team's subtasks as people follow them: a lane for each member, and in it a row for each subtask."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.models import Action
from taskagent.tasks.models import Step, Task
from taskagent.teams.models import Attempt, Subtask
from taskagent.teams.plan.definition import Member
from taskagent.teams.plan.talk import WAIT
from taskagent.teams.steering import can_be_reassigned

State = Subtask.State
ASKING, PAUSED = "asking", "paused"
LOOKS = {  # the label and tone of each state, with what most needs attention first
    State.FAILED: (State.FAILED.label, "bad"),
    ASKING: (gettext_lazy("Needs a decision"), "pause"),
    PAUSED: (gettext_lazy("Paused"), "pause"),
    State.RUNNING: (State.RUNNING.label, "active"),
    State.QUEUED: (State.QUEUED.label, "neutral"),
    State.CANCELLED: (State.CANCELLED.label, "neutral"),
    State.DONE: (State.DONE.label, "good"),
    State.DROPPED: (State.DROPPED.label, "neutral"),
}


@dataclass
class Row:
    subtask: Subtask
    attempts: list[Attempt]
    open_steps: list[Step]

    @property
    def child(self) -> Task | None:
        return self.attempts[-1].task if self.attempts else None

    @cached_property
    def pending(self) -> list[Step]:
        return [step for step in self.open_steps if step.action.status == Action.Status.PENDING]

    @property
    def state(self) -> str:
        if self.subtask.state != State.RUNNING:
            return self.subtask.state
        return ASKING if self.pending else PAUSED if self.child and self.child.paused_by_id else State.RUNNING

    @property
    def label(self) -> str:
        return str(LOOKS[self.state][0])

    @property
    def tone(self) -> str:
        return LOOKS[self.state][1]

    @property
    def can_be_reassigned(self) -> bool:
        return can_be_reassigned(self.subtask)

    @property
    def waits_for(self) -> str:
        if self.state == State.QUEUED:
            return _("Waiting for its turn.")
        if self.state != State.RUNNING or self.child is None:
            return ""
        if self.attempts[-1].shortfall:
            return _("Waiting for more of the team’s budget.")
        if self.open_steps and self.open_steps[0].action.tool == WAIT:
            return _("Waiting for a message.")
        if self.child.faults or any(step.not_before for step in self.open_steps):
            return _("Something failed that may pass. It will try again.")
        return _("Waiting for a free worker.") if self.child.status == Task.Status.QUEUED else ""


@dataclass
class Lane:
    name: str
    member: Member | None  # None for a neutral agent that the team does not define
    rows: list[Row]
    idle: str  # why it has no subtask

    @property
    def status(self) -> str:
        return status_of(self.rows) or self.idle

    @property
    def tone(self) -> str:
        return tone_of(self.rows)


def status_of(rows: Sequence[Row]) -> str:
    if len(rows) == 1:
        return rows[0].label
    counts = Counter(row.state for row in rows)
    return " · ".join(f"{label}: {counts[state]}" for state, (label, _tone) in LOOKS.items() if counts[state])


def tone_of(rows: Sequence[Row]) -> str:
    states = {row.state for row in rows}
    return next((tone for state, (_label, tone) in LOOKS.items() if state in states), "neutral")
