"""What a task's page shows of its team: a graph, and a lane for each member with a row for each subtask.

The number of queries does not grow with the team.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.models import Action
from taskagent.pages.teams.graph import Column, Node, draw
from taskagent.tasks.models import Step, Task, Usage
from taskagent.teams.board import Board, Place, State, before_merge
from taskagent.teams.budgets import LEAD, by_role
from taskagent.teams.format.definition import CLAIMS, WAIT, Member
from taskagent.teams.models import Attempt, Claim, Message, Subtask
from taskagent.teams.subtasks import can_be_reassigned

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
MAX_MESSAGES = 200
RECHECK = Subtask.RECHECK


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
        if self.open_steps and self.open_steps[0].action.held_until:
            return _("Its next call is held, so that the approval can be taken back.")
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
        return _status_of(self.rows) or self.idle

    @property
    def tone(self) -> str:
        return _tone_of(self.rows)


class TeamProgress:
    def __init__(self, task: Task) -> None:
        self.task, self.board = task, Board(task)
        self.team, self.version = self.board.team, self.board.run.version
        self.places = {} if self.board.awaits_plan else self.board.places

    @cached_property
    def rows(self) -> dict[Subtask, Row]:
        attempts, steps = defaultdict(list), defaultdict(list)
        for attempt in Attempt.objects.filter(subtask__parent=self.task).select_related("task").defer("contract"):
            attempts[attempt.subtask_id].append(attempt)
        for step in Step.objects.filter(task__parent=self.task).open().with_actions():
            steps[step.task_id].append(step)
        return {one: Row(one, attempts[one.pk], steps[one.child_id or 0]) for one in self.board.subtasks}

    @cached_property
    def lanes(self) -> list[Lane]:
        """The lanes in the order of the work: the neutral agent's comes before those that wait for the claims."""
        early = {place.member for place in before_merge(self.places)}
        names = sorted([RECHECK, *self.team.members], key=lambda name: name not in early)
        return [self._lane(name) for name in names]

    @property
    def graph(self) -> list[Column]:
        nodes = [self._node(place) for place in self.places.values()]
        waits_for = {name: set(place.needs) for name, place in self.places.items()}
        if self.claims or self.team.recheck or any(CLAIMS in needs for needs in waits_for.values()):
            nodes.append(self._merge())
            waits_for[CLAIMS] = {place.name for place in before_merge(self.places)}
        if self.team.shape == "orchestrator":
            nodes.insert(0, self._lead())
            waits_for = {name: needs or {LEAD} for name, needs in waits_for.items()}
        return draw(nodes, waits_for)

    @property
    def at_work(self) -> list[str]:
        counts = Counter(one.assignee for one in self.board.having(State.RUNNING))
        return [f"{name} ({count})" if count > 1 else name for name, count in counts.items()]

    @property
    def queued(self) -> int:
        return len(self.board.having(State.QUEUED))

    @cached_property
    def claims(self) -> list[Claim]:
        """The claims, with the unverified ones first."""
        return sorted(self.task.claims.all(), key=lambda claim: claim.status == Claim.Status.VERIFIED)

    @cached_property
    def messages(self) -> list[Message]:
        return list(self.task.messages.reverse()[:MAX_MESSAGES])[::-1]

    @property
    def has_earlier_messages(self) -> bool:
        return len(self.messages) == MAX_MESSAGES

    @cached_property
    def usage(self) -> dict[tuple[str, str], Usage]:
        """What each role used. A team with no lead has a row for one only if it asked questions itself."""
        is_led = self.team.shape == "orchestrator"
        return {who: used for who, used in by_role(self.task).items() if is_led or who[0] != LEAD or used.step_count}

    @property
    def total(self) -> Usage:
        return sum(self.usage.values(), Usage())

    def _lane(self, name: str) -> Lane:
        rows = [self.rows[one] for one in self.board.of_member(name)]
        places = [place for place in self.places.values() if place.member == name]
        return Lane(name, self.team.everyone.get(name), rows, self._idle(places))

    def _idle(self, places: Iterable[Place]) -> str:
        unopened = [place for place in places if place.name not in self.board.run.opened]
        if self.board.awaits_plan and not self.task.has_ended:
            return _("Waits for the plan")
        if not unopened and not self.board.awaits_plan:
            return _("Nothing to do")
        awaited = sorted({name for place in unopened for name in place.needs if not self.board.is_settled(name)})
        if self.task.has_ended or not awaited:
            return _("Not started")
        return _("Waits for %(names)s") % {"names": ", ".join(awaited)}

    def _node(self, place: Place) -> Node:
        rows = [self.rows[one] for one in self.board.filling(place)]
        return Node(
            place.name,
            detail=place.member if place.assignment else "",
            status=_status_of(rows) or self._idle([place]),
            tone=_tone_of(rows),
            url=f"#lane-{place.member}",
            pips=[row.tone for row in rows],
        )

    def _merge(self) -> Node:
        rechecks = [self.rows[one] for one in self.board.of_member(RECHECK)]
        if self.board.run.is_merged:
            verified = sum(claim.status == Claim.Status.VERIFIED for claim in self.claims)
            counts = {"verified": verified, "uncertain": len(self.claims) - verified}
            status, tone = _("%(verified)d verified, %(uncertain)d uncertain") % counts, "good"
        else:
            status, tone = _status_of(rechecks) or _("Not started"), _tone_of(rechecks)
        return Node(CLAIMS, _("Cross-check"), status=status, tone=tone, url="#claims")

    def _lead(self) -> Node:
        if not self.board.awaits_plan:
            return Node(LEAD, _("Lead"), status=_("Planned"), tone="good")
        if self.task.has_ended:
            return Node(LEAD, _("Lead"), status=_("Made no plan"))
        return Node(LEAD, _("Lead"), status=_("Planning"), tone="active")


def _status_of(rows: Sequence[Row]) -> str:
    if len(rows) == 1:
        return rows[0].label
    counts = Counter(row.state for row in rows)
    return " · ".join(f"{label}: {counts[state]}" for state, (label, _tone) in LOOKS.items() if counts[state])


def _tone_of(rows: Sequence[Row]) -> str:
    states = {row.state for row in rows}
    return next((tone for state, (_label, tone) in LOOKS.items() if state in states), "neutral")
