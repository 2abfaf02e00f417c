"""What a task's page shows of its team. The number of queries does not grow with the team."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from django.utils.translation import gettext as _

from taskagent.pages.teams.graph import Column, Node, draw
from taskagent.pages.teams.lanes import Lane, Row, status_of, tone_of
from taskagent.tasks.models import Step, Task
from taskagent.teams.board import Board, State
from taskagent.teams.models import Attempt, Claim, Message, Subtask
from taskagent.teams.places import Place, before_merge
from taskagent.teams.plan.graph import CLAIMS
from taskagent.teams.usage import LEAD, Usage, by_role

MAX_MESSAGES = 200
RECHECK = Subtask.RECHECK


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
        for step in Step.objects.filter(task__parent=self.task, is_open=True).with_actions():
            steps[step.task_id].append(step)
        return {one: Row(one, attempts[one.pk], steps[one.child_id or 0]) for one in self.board.subtasks}

    @cached_property
    def lanes(self) -> list[Lane]:
        """In the order of the work, so the neutral agent's comes before those that wait for the claims."""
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
        """Those that cannot be relied on come first."""
        return sorted(self.task.claims.all(), key=lambda claim: claim.status == Claim.Status.VERIFIED)

    @cached_property
    def messages(self) -> list[Message]:
        return list(self.task.messages.reverse()[:MAX_MESSAGES])[::-1]

    @property
    def has_earlier_messages(self) -> bool:
        return len(self.messages) == MAX_MESSAGES

    @cached_property
    def usage(self) -> dict[tuple[str, str], Usage]:
        """Only an orchestrator has a lead, but any team's own questions are booked to one."""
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
            status=status_of(rows) or self._idle([place]),
            tone=tone_of(rows),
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
            status, tone = status_of(rechecks) or _("Not started"), tone_of(rechecks)
        return Node(CLAIMS, _("Cross-check"), status=status, tone=tone, url="#claims")

    def _lead(self) -> Node:
        if not self.board.awaits_plan:
            return Node(LEAD, _("Lead"), status=_("Planned"), tone="good")
        if self.task.has_ended:
            return Node(LEAD, _("Lead"), status=_("Made no plan"))
        return Node(LEAD, _("Lead"), status=_("Planning"), tone="active")
