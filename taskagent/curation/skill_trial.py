"""What skills would do with a goal. Nothing is run or stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from django.utils.translation import gettext as _

from memory import choosing, shelf
from memory.models import Memory, Skill
from memory.plan import Plan, with_preferences
from memory.scope import Scope
from memory.skills import run
from taskagent.accounts.models import Account
from taskagent.tasks.task_types import type_name_of

every_skill = shelf.Keeper(Skill.objects.all)


@dataclass(frozen=True)
class Taken:
    plan: Plan
    move: run.Call | run.Finished | run.Abstain
    rivals: list[Plan]  # they fit too
    preferences: list[Memory] = field(default_factory=list)  # those that filled in the call


@dataclass(frozen=True)
class Untaken:
    held_back: list[tuple[Skill, str]]  # their triggers fit; each with why it does not run
    nearest: list[Plan]  # by their words


def try_goal(request: choosing.Request, done: Sequence[run.Done], by: Account | None) -> Taken | Untaken:
    plan = choosing.choose(request)
    if plan is None:
        held_back = list(_held_back(request))
        return Untaken(held_back, [] if held_back else choosing.candidates(request))
    move = plan.next_move(done, request.now)
    rivals = [other for other, _benefit in choosing.ranked(request) if other.names != plan.names]
    if not isinstance(move, run.Call) or by is None:
        return Taken(plan, move, rivals)
    args, preferences = with_preferences(move, Scope(by.pk, type_name_of(plan)))
    return Taken(plan, replace(move, args=args), rivals, preferences)


def _held_back(request: choosing.Request) -> Iterator[tuple[Skill, str]]:
    stock = every_skill.current()
    names = {part.name for reading in stock.index.readings(request.goal) for part in reading}
    for skill in Skill.objects.with_status().filter(name__in=names):
        if why := _obstacle(skill, stock, request):
            yield skill, why


def _obstacle(skill: Skill, stock: shelf.Shelf, request: choosing.Request) -> str:
    definition, firing = stock.versions[skill.name].definition, shelf.firing.current().versions
    if skill.name not in firing:
        return f"{skill.status.label}. {skill.status_reason}".strip()
    if not definition.is_valid_on(request.now.date()):
        return _("That day is outside its validity period.")
    if not definition.heeds(request.constraints):
        return _("It is not known to heed these constraints.")
    missing = sorted(set(stock.needed_by([skill.name]) or definition.calls).difference(firing))
    return _("It calls a skill that is not live: %s.") % ", ".join(missing) if missing else ""
