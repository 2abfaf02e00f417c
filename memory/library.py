"""The stored skills."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db import transaction

from memory.models import Skill, SkillVersion
from memory.skills.document import as_text
from memory.skills.errors import InvalidSkill
from memory.skills.parse import parse
from memory.skills.triggers import left_to_slots


@dataclass(frozen=True)
class Match:
    version: SkillVersion
    parameters: dict[str, Any]  # only those that the goal gave


@transaction.atomic
def save_skill(source: str | bytes, author: AbstractBaseUser | None = None) -> SkillVersion:
    """Make this the current version of the skill that it names. The same source gives the same version."""
    try:
        text = as_text(source)
        name = parse(text).name
    except InvalidSkill as error:
        raise ValidationError(str(error)) from None
    skill, _ = Skill.objects.select_for_update().get_or_create(name=name)
    skill.current = version = skill.versions.filter(source=text).first() or skill.versions.create(
        number=skill.versions.count() + 1, source=text, author_id=author.pk if author else None
    )
    skill.save(update_fields=["current"])
    return version


def current_skills() -> list[SkillVersion]:
    """The current version of each enabled skill, by name."""
    return list(SkillVersion.objects.filter(current_of__enabled=True).select_related("skill").order_by("skill__name"))


def find_skill(goal: str, constraints: Collection[str]) -> Match | None:
    """The skill that spells out most of the goal. Fixed steps cannot heed constraints, so those rule skills out."""
    if constraints:
        return None
    readings = ((version, version.definition.match(goal)) for version in current_skills())
    matches = [Match(version, given) for version, given in readings if given is not None]
    return min(matches, key=lambda match: left_to_slots(match.parameters), default=None)
