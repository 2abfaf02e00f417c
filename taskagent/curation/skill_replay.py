"""Whether an edit still reproduces the runs that a skill came from."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from memory import corpus
from memory.compiler.replay import sources_of
from memory.models import Run, Skill
from memory.skills.definition import Definition
from taskagent.curation.skill_trial import every_skill

MAX_REPLAYED = 200  # of each verdict, since a page waits for it


@dataclass(frozen=True)
class Replay:
    is_sound: bool
    words: str


def replay_sources(skill: Skill, edited: Definition) -> Replay:
    """Its own, and those of the skills that call it. With none, there is nothing to say."""
    stock = every_skill.current()
    definitions = {name: version.definition for name, version in stock.versions.items()} | {skill.name: edited}
    affected = [name for name in stock.versions if skill.name in (stock.needed_by([name]) or [name])]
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
