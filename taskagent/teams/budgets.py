"""Members draw on their parent's budget. Each holds a share, and all shares together fit in what the parent has left.

A member that uses up its share waits for more. One that reaches its contract's own limit fails.
"""

from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal

from django.utils import timezone

from taskagent.tasks import guards
from taskagent.tasks.journal import Kind, record
from taskagent.tasks.lease import release
from taskagent.tasks.lifecycle import end
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.teams.models import Attempt
from taskagent.teams.plan.definition import Budget
from taskagent.teams.usage import Usage

Amounts = dict[str, Decimal]  # by the name of the limit
UNITS = {"max_steps": Decimal(1), "max_tokens": Decimal(1), "max_cost": Decimal("0.01"), "max_minutes": Decimal(1)}


class Purse:
    """What a locked parent has neither used nor promised."""

    def __init__(self, parent: Task, running: Iterable[Attempt]) -> None:
        self.left = _unused(parent, Usage.of(parent))
        for attempt in running:
            for name, held in _unused(attempt.task, Usage.from_json(attempt.counted)).items():
                self.left[name] -= max(held, Decimal(0))

    def lacks(self, least: Mapping[str, Decimal]) -> list[str]:
        return [name for name, amount in least.items() if self.left[name] < amount]

    def grant(self, task: Task, least: Mapping[str, Decimal], caps: Budget, takers: int) -> None:
        """Raises the task's limits by an even share. One more share stays for the lead and for those who run short."""
        for name, amount in least.items():
            has = Decimal(getattr(task, name))
            wanted = has + max(amount, self.left[name] / (takers + 1))
            _set_limit(task, name, min(wanted, _cap(caps, name)))
            self.left[name] -= getattr(task, name) - has


def give_back_share(member: Task) -> None:
    """The member keeps no more than it has used, so it has to ask for whatever it needs next."""
    for name, used in _used(Usage.of(member)).items():
        _set_limit(member, name, used)


def run_short(member: Task, steps_wanted: int) -> None:
    attempt = Attempt.objects.get(task=member)
    caps, used = Budget(**attempt.contract["budget"]), _used(Usage.of(member))
    needed = {name: _whole(name, used[name]) + UNITS[name] for name in guards.spent(member, steps_wanted)}
    if "max_steps" in needed:
        needed["max_steps"] = used["max_steps"] + steps_wanted
    if reached := [name for name, amount in needed.items() if amount > _cap(caps, name)]:
        limit = guards.in_words(reached[0], getattr(caps, reached[0]))
        end(member, Task.Status.FAILED, say("It has reached its contract’s budget of {limit}.", limit=limit))
        return
    attempt.shortfall = {name: str(amount - getattr(member, name)) for name, amount in needed.items()}
    attempt.save(update_fields=["shortfall"])
    record(
        member, Kind.HELD, say("It has used its share of the team’s budget, and waits for more."), limits=list(needed)
    )
    member.report_at = timezone.now()
    release(member, wake_at=None)


def in_words(parent: Task, limits: Collection[str]) -> dict[str, str]:
    return {name: guards.in_words(name, getattr(parent, name)) for name in UNITS if name in limits}


def _used(usage: Usage) -> Amounts:
    return {
        "max_steps": Decimal(usage.step_count),
        "max_tokens": Decimal(usage.tokens),
        "max_cost": usage.cost,
        "max_minutes": Decimal(usage.worked_seconds) / 60,
    }


def _unused(task: Task, usage: Usage) -> Amounts:
    return {name: getattr(task, name) - used for name, used in _used(usage).items()}


def _cap(caps: Budget, name: str) -> Decimal:
    return Decimal(str(getattr(caps, name) or "Infinity"))


def _whole(name: str, amount: Decimal) -> Decimal:
    return amount // UNITS[name] * UNITS[name]


def _set_limit(task: Task, name: str, amount: Decimal) -> None:
    setattr(task, name, _whole(name, amount) if name == "max_cost" else int(amount))
