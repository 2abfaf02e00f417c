"""What one round of compiling looks at. Its size follows the runs that are new, not all that are stored."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from memory import corpus
from memory.compiler import runs
from memory.corpus import Entry
from memory.models import Run, Skill, SkillUse
from memory.shelf import Keeper

SEEDS_PER_SKILL = 4
SOURCES_PER_SKILL = 30


@dataclass(frozen=True)
class Batch:
    seeds: list[runs.Run]
    evidence: list[runs.Run]
    skills: list[Skill]  # the learned ones, in any state, that the fresh runs bear on


def gather(fresh: Collection[Entry], excluded_types: Collection[str]) -> Batch:
    ids = [entry.pk for entry in fresh]
    allowed = of_other_types(excluded_types)
    usable = allowed.filter(pk__in=ids)
    skills = _concerned(ids, usable.values_list("goal", flat=True))
    # A run is evidence for others only once it has been compiled, so one that breaks the compiler stops no other.
    settled = allowed.filter(is_pending=False)
    sources = [corpus.latest(settled.filter(skills=skill), SOURCES_PER_SKILL) for skill in skills]
    seeds = {*usable.filter(~_done_by_a_persons_skill(), accepted=True).values_list("pk", flat=True)}
    seeds.update(entry.pk for latest in sources for entry in latest[:SEEDS_PER_SKILL])
    if not seeds and not skills:
        return Batch([], [], [])
    older = [*corpus.latest(settled), *(entry for latest in sources for entry in latest)]
    evidence = corpus.cache.load([*older, *corpus.entries(usable)])
    return Batch([run for run in evidence if run.id in seeds and run.accepted], evidence, skills)


def of_other_types(excluded_types: Collection[str]) -> QuerySet[Run]:
    """The usable runs of any type but these."""
    return Run.objects.usable().exclude(Q(*(Q(task_type__iexact=name) for name in excluded_types), _connector=Q.OR))


def _learned() -> QuerySet[Skill]:
    return Skill.objects.exclude(key="")


_shelf = Keeper(_learned)


def _concerned(run_ids: Collection[int], goals: Iterable[str]) -> list[Skill]:
    index = _shelf.current().index
    names = {part.name for goal in set(goals) for reading in index.readings(goal) for part in reading}
    linked = Run.skills.through.objects.filter(run__in=run_ids).values("skill")
    return list(_learned().filter(Q(name__in=names) | Q(pk__in=linked)).select_related("current"))


def _done_by_a_persons_skill() -> Q:
    """Compiling such a run would only set a copy beside what the person wrote or imported."""
    uses = SkillUse.objects.filter(task_id=OuterRef("task_id"), skill__key="")
    return Q(Exists(uses), model_calls=0)
