"""Which stored skill each compiled one becomes, so that health and an admin's word outlast recompiling."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from memory import library, routines, sources
from memory.batches import Batch
from memory.compiler.replay import sources_of
from memory.compiler.runs import Compiled
from memory.models import Induction, Skill, SkillVersion
from memory.skills.parse import parse
from memory.skills.writing import as_yaml

UNSUPPORTED = "No skill reproduces its accepted runs and avoids the refused ones any more."
SUPERSEDED = "The skill {name} now does its work."
logger = logging.getLogger(__name__)


def hand_on(batch: Batch, compiled: Sequence[Compiled]) -> None:
    compiled = sorted((one for one in compiled if _is_sound(one)), key=lambda one: -one.support)
    # What the remaining runs give is poorer than a skill that more runs gave, so it has to cover something new.
    lasting = [found for skill in batch.skills if skill.purged_support and (found := _borne_out(skill, batch))]
    compiled = [one for one in compiled if not any(one.sources <= found for found in lasting)]
    keys = {one.key for one in compiled}
    for one in compiled:
        _inherit(one, batch, keys)
    heirs = _completed(compiled)
    for skill in Skill.objects.filter(pk__in=[skill.pk for skill in batch.skills]).exclude(key__in=keys):
        _reconsider(skill, batch, heirs)
    changed = {one.document["name"]: one.document for one in heirs if _is_changed(one)}
    shared = routines.share_among(changed)
    seen = frozenset(run.id for run in batch.evidence)
    for one in heirs:
        _save(one, shared.get(one.document["name"]), seen)


def _is_sound(one: Compiled) -> bool:
    try:
        library.checked(as_yaml(one.document))
    except ValidationError as error:
        logger.warning("The skill compiled from the runs %s is not valid: %s", sorted(one.sources), error.messages[0])
        return False
    return True


def _inherit(one: Compiled, batch: Batch, keys: set[str]) -> None:
    """A key that is new goes to the skill that this one grew out of. One that is held back comes first."""
    if Skill.objects.filter(key=one.key).exists():
        return
    kin = Skill.objects.filter(sources__in=one.sources).exclude(key__in=keys).distinct()
    for skill in sorted(kin, key=lambda skill: (skill.enabled, skill.state == Skill.State.LIVE, skill.pk)):
        is_outgrown = skill in batch.skills or not skill.sources.exclude(pk__in=one.sources).exists()
        if is_outgrown and set(skill.writes) == set(one.writes):
            Skill.objects.filter(pk=skill.pk).update(key=one.key)
            return


def _completed(compiled: Sequence[Compiled]) -> list[Compiled]:
    """With their names, and their tools' fingerprints."""
    named: dict[str, Compiled] = {}
    for one in {one.key: one for one in reversed(compiled)}.values():
        suggestion = one.document["name"]
        names = (library.name_for(one.key, f"{suggestion[:90]}-{n}" if n > 1 else suggestion) for n in count(1))
        name = next(name for name in names if name not in named)
        named[name] = replace(one, document=sources.with_fingerprints(one.document | {"name": name}, one.sources))
    return list(named.values())


def _is_changed(one: Compiled) -> bool:
    """Another example alone is not worth a version. One that comes back may need its routines back too."""
    before = Induction.objects.filter(skill__key=one.key, skill__is_edited=False, skill__withdrawn_because="").first()
    return before is None or _gist(json.loads(before.document)) != _gist(one.document)


def _gist(document: dict[str, Any]) -> str:
    return json.dumps(document | {"example": ""}, sort_keys=True)


@transaction.atomic
def _save(one: Compiled, shared: dict[str, Any] | None, seen: frozenset[int]) -> None:
    """With no shared form, it is as it was."""
    text = as_yaml(shared) if shared else SkillVersion.objects.get(current_of__key=one.key).source
    skill = sources.save_with_sources(text, one, seen, Skill.Origin.COMPILED)
    if shared:
        Induction.objects.update_or_create(skill=skill, defaults={"document": json.dumps(one.document)})


def _borne_out(skill: Skill, batch: Batch) -> frozenset[int] | None:
    """The runs that it reproduces, or None if they go against it. One that lost its runs cannot come back."""
    if skill.current is None or (skill.purged_support and skill.withdrawn_because):
        return None
    plain = Induction.objects.filter(skill=skill).first()  # with the steps of its routines in it
    return sources_of(parse(as_yaml(json.loads(plain.document))) if plain else skill.current.definition, batch.evidence)


def _reconsider(skill: Skill, batch: Batch, heirs: Sequence[Compiled]) -> None:
    """It has no successor. A draft, or a skill whose runs were purged, stays while the evidence bears it out."""
    version = skill.current if skill.origin == Skill.Origin.DRAFTED or skill.purged_support else None
    found = _borne_out(skill, batch) if version else None
    if version and found is not None and (found or skill.purged_support):
        draft = Compiled(skill.key, {}, tuple(skill.writes), found, support=0)
        sources.save_with_sources(version.source, draft, {run.id for run in batch.evidence}, skill.origin)
        return
    own = set(skill.sources.values_list("pk", flat=True))
    heir = next((one for one in heirs if own and own <= one.sources), None)
    library.withdraw(skill, SUPERSEDED.format(name=heir.document["name"]) if heir else UNSUPPORTED)
