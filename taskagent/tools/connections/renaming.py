"""A connection's new name changes nothing about who may use it, or on what terms."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from django.apps import apps
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals import renames
from approvals.conditions import Subject
from memory import curation
from taskagent.accounts.models import Account
from taskagent.tools.mcp.config import grants_of
from taskagent.tools.mcp.names import start_of_names
from taskagent.tools.models import Connection


def follow_rename(stored: Connection, new: str, by: Account) -> None:
    """Rules and overrides follow it. Agents and teams must already treat both names alike."""
    if stored.kind == Connection.Kind.MCP:
        grants_of(stored).update(server=new)
        old, new = start_of_names(stored.name), start_of_names(new)
        _require_alike("tools", f"{old}*", f"{new}*", lambda patterns, name: renames.endings(patterns, name[:-1]))
        renames.rename_tools(old, new, by)
    elif stored.kind in (Connection.Kind.SQL, Connection.Kind.HTTP):
        _require_alike("connections", stored.name, new, _covers)
        curation.rename_connection(stored.name, new)
        if stored.kind == Connection.Kind.SQL:  # a request names its host, and not the connection
            renames.rename(Subject.CONNECTION, stored.name, new, by)


def _require_alike(scope: str, old: str, new: str, reach: Callable[[Sequence[str], str], object]) -> None:
    if unlike := [who for who, patterns in _scopes(scope) if reach(patterns, old) != reach(patterns, new)]:
        words = _(
            "These agents or teams may use only one of “%(old)s” and “%(new)s”: %(names)s. "
            "Give each of them both names or neither, then rename it."
        )
        raise ValidationError(words % {"old": old, "new": new, "names": ", ".join(dict.fromkeys(unlike))})


def _covers(patterns: Sequence[str], name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _scopes(scope: str) -> Iterator[tuple[str, Sequence[str]]]:
    """Each agent's and team member's patterns. Their apps lie above this one, so they are looked up by name."""
    yield from apps.get_model("tasks", "Agent").objects.values_list("name", scope)
    for team in apps.get_model("teams", "Team").objects.select_related("current"):
        yield from ((team.name, getattr(member, scope)) for member in team.definition.everyone.values())
