"""The stored teams. Only admins change them, and each change is audited."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import ProtectedError
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import audit
from approvals.errors import Conflict
from approvals.masking import masked
from approvals.models import AuditEntry
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_admin
from taskagent.teams.models import Team, TeamVersion
from taskagent.teams.plan.errors import InvalidTeam
from taskagent.teams.plan.parse import clean, parse


@transaction.atomic
def add(source: str | bytes, by: Account) -> TeamVersion:
    require_admin(by)
    text = checked(source)
    team = _locked_or_new(text)
    if team.current:
        raise ValidationError(_("There is already a team named %(name)s.") % {"name": team.name})
    return _save(team, text, by, "added")


@transaction.atomic
def edit(team: Team, source: str | bytes, by: Account, *, seen: int | None = None) -> TeamVersion:
    """`seen` is the number of the version that the editor began with."""
    _lock(team, by)
    if seen not in (None, team.version.number):
        raise Conflict(_("It has changed since you opened it. Save again to replace it with yours."))
    text = checked(source)
    if parse(text).name != team.name:
        raise ValidationError(_("The name has to stay %(name)s. Add a new team instead.") % {"name": team.name})
    return _save(team, text, by, "edited")


def restore(version: TeamVersion, by: Account) -> TeamVersion:
    return edit(version.team, version.source, by)


@transaction.atomic
def import_teams(sources: Sequence[str | bytes], by: Account | None) -> list[TeamVersion]:
    """All or none, each as a new version if its name is known. With no account, it is the command line that asks."""
    if by:
        require_admin(by)
    texts = sorted(map(checked, sources), key=lambda text: parse(text).name)  # one order of locks, for any two imports
    return [_save(_locked_or_new(text), text, by, "imported") for text in texts]


@transaction.atomic
def save_shipped(source: str | bytes) -> Team:
    """Adds or updates a team that comes with taskagent, unless a person has changed it."""
    text = checked(source)
    team = _locked_or_new(text)
    changes = AuditEntry.objects.filter(kind__in=["team.added", "team.edited", "team.imported"], subject=team.name)
    if not team.current or (team.current.source != text and not changes.exists()):
        _make_current(team, text, None)
    return team


@transaction.atomic
def delete(team: Team, by: Account) -> None:
    _lock(team, by)
    source = team.version.source
    try:
        team.delete()
    except ProtectedError:
        raise Conflict(_("Tasks, templates or schedules use this team, so it cannot be deleted.")) from None
    _announce(by, "deleted", team, source=masked(source))


def checked(source: str | bytes) -> str:
    """The text of a sound team."""
    try:
        text = clean(source)
        parse(text)
    except InvalidTeam as error:
        raise ValidationError(str(error)) from None
    return text


def _save(team: Team, text: str, by: Account | None, act: str) -> TeamVersion:
    """The same text is no change."""
    if not team.current or team.current.source != text:
        _make_current(team, text, by)
        _announce(by, act, team, version=team.version.number)
    return team.version


def _make_current(team: Team, text: str, author: Account | None) -> None:
    team.current = team.versions.create(number=team.versions.count() + 1, source=text, author=author)
    team.changed_at = timezone.now()
    team.save()


def _locked_or_new(text: str) -> Team:
    return Team.objects.select_for_update(no_key=True).get_or_create(name=parse(text).name)[0]


def _lock(team: Team, by: Account) -> None:
    require_admin(by)
    try:
        team.refresh_from_db(from_queryset=Team.objects.select_for_update(no_key=True))
    except Team.DoesNotExist:
        raise Conflict(_("Someone else has deleted this team.")) from None


def _announce(by: Account | None, act: str, team: Team, **data: Any) -> None:
    live.push("team")
    audit.append(by, f"team.{act}", team.name, **data)
