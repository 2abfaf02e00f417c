"""What admins do to skills. Each verb checks who asks, changes the skill, tells open pages, and is audited."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import audit
from approvals.errors import Conflict
from memory import health, library, standing, trust
from memory.models import Footing, Memory, Skill, SkillSettings, SkillVersion
from memory.skills.parse import parse
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_admin
from taskagent.tasks.skills.trust import audit_endings
from taskagent.tasks.stock_phrases import TRUST_WITHDRAWN


@transaction.atomic
def add(source: str | bytes, by: Account) -> SkillVersion:
    require_admin(by)
    name = parse(library.checked(source)).name
    if Skill.objects.filter(name=name).exists():
        raise ValidationError(_("There is already a skill named %(name)s.") % {"name": name})
    return _save([source], by, "added")[0]


@transaction.atomic
def edit(skill: Skill, source: str | bytes, by: Account, *, seen: int | None = None) -> SkillVersion:
    """`seen` is the number of the version that the editor began with. From now on the compiler leaves it alone."""
    _lock(skill, by)
    if seen is not None and skill.current and seen != skill.current.number:
        raise Conflict(_("It has changed since you opened it. Save again to replace it with yours."))
    if parse(library.checked(source)).name != skill.name:
        raise ValidationError(_("The name has to stay %(name)s. Add a new skill instead.") % {"name": skill.name})
    version = _save([source], by, "edited")[0]
    skill.refresh_from_db()
    return version


def restore(version: SkillVersion, by: Account) -> SkillVersion:
    return edit(version.skill, version.source, by)


@transaction.atomic
def import_skills(sources: Sequence[str | bytes], by: Account | None) -> list[SkillVersion]:
    """All or none, each as a new version if its name is known. With no account, it is the command line that asks."""
    if by:
        require_admin(by)
    return _save(sources, by, "imported")


@transaction.atomic
def set_enabled(skill: Skill, by: Account, *, enabled: bool) -> None:
    _lock(skill, by)
    skill.enabled = enabled
    skill.save()
    _announce(by, "enabled" if enabled else "disabled", skill)


@transaction.atomic
def approve(skill: Skill, by: Account, *, seen: int | None = None) -> None:
    """Lets a new skill go live, with the parts that it calls. For a live one, this confirms that it still holds."""
    _lock(skill, by)
    if seen is not None and skill.current and seen != skill.current.number:
        raise Conflict(_("It has changed since you opened it. Look at it again."))
    for one in [skill, *_parts(skill)]:
        one.awaits_review, one.reviewed_at = False, timezone.now()
        one.save(update_fields=["awaits_review", "reviewed_at"])
    _announce(by, "approved", skill)


@transaction.atomic
def reinstate(skill: Skill, by: Account) -> None:
    """Brings back a hint, a retired skill or a suspended one. Its health starts afresh, and it gains no trust."""
    _lock(skill, by)
    Footing.objects.lost().filter(skill=skill).delete()
    skill.reviewed_at = timezone.now()
    if skill.state != Skill.State.LIVE:
        health.forgive(skill)
    skill.save()
    _announce(by, "reinstated", skill)


@transaction.atomic
def grant_trust(skill: Skill, by: Account, *, seen: int) -> None:
    """Its writes follow the rules from now on. `seen` is the `restarts` of the count that the admin was shown."""
    _lock(skill, by)
    earned = trust.locked(skill)
    if earned.restarts != seen:
        raise Conflict(_("It has changed since you opened it. Look at it again."))
    if earned.granted_at:
        raise Conflict(_("It is already trusted."))
    if not (earned.offered_at and skill.current):
        raise Conflict(_("Too few of its runs have been approved unedited."))
    trust.grant(earned, by)
    skill.reviewed_at = timezone.now()
    skill.save(update_fields=["reviewed_at"])
    _announce(by, "trusted", skill, version=skill.current.number, tasks=earned.task_ids)


@transaction.atomic
def withdraw_trust(skill: Skill, by: Account) -> None:
    """Its writes ask again, and the count starts again. This waits for no learning."""
    require_admin(by)
    earned = trust.locked(skill)
    if not earned.granted_at:
        raise Conflict(_("It is no longer trusted, so there is nothing to withdraw."))
    earned.restart(TRUST_WITHDRAWN.format(name=by))
    _announce(by, "trust_withdrawn", skill)


@transaction.atomic
def set_shared(skill: Skill, by: Account, *, is_shared: bool, seen: int | None = None) -> None:
    """Whether every agent gets a learned skill, and so reads its constants. It holds until it is compiled anew."""
    _lock(skill, by)
    if is_shared and seen is not None and skill.current and seen != skill.current.number:
        raise Conflict(_("It has changed since you opened it. Look at it again."))
    skill.is_shared = is_shared
    skill.save(update_fields=["is_shared"])
    _announce(by, "shared" if is_shared else "unshared", skill, version=skill.current and skill.current.number)


@transaction.atomic
def rest_on(skill: Skill, memories: Iterable[Memory], by: Account) -> None:
    """Sets the memories whose retirement suspends it."""
    _lock(skill, by)
    ids = sorted({memory.pk for memory in memories})
    skill.footings.all().delete()
    skill.rests_on.add(*ids)
    _announce(by, "rested", skill, memories=ids)


@transaction.atomic
def save_settings(by: Account, *, requires_review: bool, uses_aid: bool, uses_drafts: bool = False) -> None:
    require_admin(by)
    chosen = {"requires_review": requires_review, "uses_aid": uses_aid, "uses_drafts": uses_drafts}
    SkillSettings(**chosen).save()
    live.push("memory")
    audit.append(by, "skill.settings", "skills", **chosen)


def _save(sources: Sequence[str | bytes], by: Account | None, act: str) -> list[SkillVersion]:
    standing.take_turn()
    versions = [library.save_skill(source, by, is_edit=True) for source in sources]
    for version in versions:
        _require_sound_calls(version, [], set())
    audit_endings()
    for version in versions:
        _announce(by, act, version.skill, version=version.number)
    return versions


def _require_sound_calls(version: SkillVersion, callers: list[str], sound: set[str]) -> None:
    name = version.definition.name
    if name in callers:
        raise ValidationError(_("A skill cannot call itself: %(path)s.") % {"path": " → ".join([*callers, name])})
    for called in sorted(version.definition.calls - sound):
        current = SkillVersion.objects.filter(current_of__name=called).first()
        if current is None:
            words = _("%(name)s calls %(called)s, and there is no such skill.")
            raise ValidationError(words % {"name": name, "called": called})
        _require_sound_calls(current, [*callers, name], sound)
        sound.add(called)


def _parts(skill: Skill) -> list[Skill]:
    """The skills without triggers that it calls, at any depth."""
    found = [skill]
    for caller in found:
        called = Skill.objects.filter(name__in=caller.current.definition.calls if caller.current else ())
        found += [one for one in called if one not in found and one.current and not one.current.definition.triggers]
    return found[1:]


def _lock(skill: Skill, by: Account) -> None:
    require_admin(by)
    standing.take_turn()
    skill.refresh_from_db(from_queryset=Skill.objects.select_for_update(no_key=True))


def _announce(by: Account | None, act: str, skill: Skill, **data: Any) -> None:
    live.push("memory")
    audit.append(by, f"skill.{act}", skill.name, **data)
