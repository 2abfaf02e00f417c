"""What a learned skill takes from its source runs: support, footing, savings and its tools' fingerprints."""

import json
from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import Avg, F, Q, QuerySet

from memory import audience, library, standing
from memory.compiler.runs import Compiled
from memory.models import Memory, Run, Skill, SkillUse
from memory.models.skill import FULL_SUPPORT
from memory.skill_uses import Usage

LOOKED_AT = 5  # of the latest runs, for fingerprints


@transaction.atomic
def save_with_sources(text: str, compiled: Compiled, seen: Collection[int], origin: str) -> Skill:
    """`seen` is the evidence. Older sources count too, but those that it missed do not make up its full support."""
    standing.take_turn()
    linked = set(Run.objects.filter(skills__key=compiled.key).values_list("pk", flat=True))
    older = Run.skills.through.objects.filter(skill__key=compiled.key).values("run")
    unreproduced = linked.intersection(seen) - compiled.sources if compiled.support < FULL_SUPPORT else ()
    runs = Run.objects.filter(Q(pk__in=older) | Q(pk__in=compiled.sources - linked)).exclude(pk__in=unreproduced)
    preferences = Run.preferences.through.objects.filter(run__in=compiled.sources).values("memory")
    unchanged = Skill.objects.filter(Q(is_edited=True) | Q(current__source=text), key=compiled.key)
    purged_support = unchanged.values_list("purged_support", flat=True).first()
    skill = library.save_compiled(
        text,
        key=compiled.key,
        writes=compiled.writes,
        support=support_of(runs, compiled.key) + (purged_support or 0),
        origin=origin,
        rests_on=Memory.objects.filter(pk__in=preferences),
        source_usage=_usage(runs),
    ).skill
    skill.sources.add(*(compiled.sources - linked))
    if purged_support is None:  # nothing shows that runs which are gone support the new text
        Skill.objects.filter(pk=skill.pk).update(purged_support=0)
    audience.extend(skill, compiled.sources, is_new_text=purged_support is None)
    return skill


def with_fingerprints(document: dict[str, Any], run_ids: Collection[int]) -> dict[str, Any]:
    """Each tool's schema as the latest run of ours saw it. An imported run does not say."""
    latest = Run.objects.filter(pk__in=run_ids, task_id__isnull=False).values_list("content", flat=True)[:LOOKED_AT]
    steps = [step for content in list(latest)[::-1] for step in json.loads(content)["steps"]]
    used = {step.get("tool") for step in document["steps"]}
    tools = dict(sorted({one["tool"]: one["schema"] for one in steps if one["schema"] and one["tool"] in used}.items()))
    return document | {"tools": tools} if tools else document


def support_of(runs: QuerySet[Run], key: str) -> int:
    """The library counts for itself the tasks that the skill drove."""
    own = SkillUse.objects.filter(skill__key=key, outcome=SkillUse.Outcome.ACCEPTED, task_id__isnull=False)
    return runs.exclude(task_id__in=own.values("task_id")).values("task_key").distinct().count()


def _usage(runs: QuerySet[Run]) -> Usage | None:
    by_a_model = runs.filter(model_calls__gt=0)
    mean = by_a_model.aggregate(calls=Avg("model_calls"), tokens=Avg(F("input_tokens") + F("output_tokens")))
    return Usage(**mean) if mean["calls"] else None
