"""Tries skills without running or storing anything: on a goal, and after an edit on the runs that they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from memory.compiler.replay import sources_of
from memory.entries.scope import Scope
from memory.library import choosing, corpus, lookup
from memory.library.plan import Plan, with_preferences
from memory.models import Memory, Run, Skill, SkillVersion
from memory.skills import run
from memory.skills.definition import Definition
from taskagent.accounts.models import Account
from taskagent.tasks.engine.skills.pinning import type_name_of

MAX_REPLAYED = 200  # of each verdict, since a page waits for it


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
    move, preferences = with_preferences(move, Scope(by.pk, type_name_of(plan)), request.goal)
    return Taken(plan, move, rivals, preferences if isinstance(move, run.Call) else [])


@dataclass(frozen=True)
class Replay:
    is_sound: bool
    words: str


def replay_sources(skill: Skill, edited: Definition) -> Replay:
    """Whether the edit still reproduces the skill's source runs, and those of the skills that call it."""
    affected = sorted([skill.name, *lookup.callers_of(skill.name)])
    named = lookup.current(Skill.objects.filter(name__in=[*affected, *edited.calls]))
    versions = lookup.with_called(named.values(), Skill.objects.all())
    definitions = {name: version.definition for name, version in versions.items()} | {skill.name: edited}
    sources = Run.objects.usable().filter(accepted=True, skills__name__in=affected)
    accepted = corpus.latest(sources.distinct(), MAX_REPLAYED)
    if not accepted:
        return Replay(True, "")
    evidence = corpus.cache.load([*accepted, *corpus.latest(Run.objects.usable().filter(accepted=False), MAX_REPLAYED)])
    reproduced: set[int] = set()
    for name in affected:
        found = sources_of(definitions[name], evidence, definitions)
        if found is None:
            return Replay(False, _("With this edit, %s contradicts a source run or repeats a refused one.") % name)
        reproduced |= found
    counts = {"found": len(reproduced), "all": len(accepted)}
    return Replay(len(reproduced) == len(accepted), _("Source runs that it reproduces: %(found)d of %(all)d.") % counts)


def _held_back(request: choosing.Request) -> Iterator[tuple[Skill, str]]:
    for version in sorted(lookup.triggered(request.goal, Skill.objects.all()), key=lambda one: one.skill.name):
        if why := _obstacle(version, request):
            yield version.skill, why


def _obstacle(version: SkillVersion, request: choosing.Request) -> str:
    skill, definition = version.skill, version.definition
    reached = lookup.with_called([version], Skill.objects.all()).values()
    needed = {skill.name, *(name for one in reached for name in one.definition.calls)}
    firing = set(Skill.objects.firing().filter(name__in=needed).values_list("name", flat=True))
    if skill.name not in firing:
        return f"{skill.status.label}. {skill.status_reason}".strip()
    if not definition.is_valid_on(request.now.date()):
        return _("That day is outside its validity period.")
    if not definition.heeds(request.constraints):
        return _("It is not known to heed these constraints.")
    missing = sorted(needed - firing)
    return _("It calls a skill that is not live: %s.") % ", ".join(missing) if missing else ""
