"""What an admin does to connections: saving, renaming, testing and removing them.

A `credentials` argument replaces the saved credentials. None keeps them, and an empty mapping clears them.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from approvals import audit
from approvals.conditions import Subject
from approvals.rules import renames
from memory.entries import curation
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_admin
from taskagent.tools.connections import http, mailbox, model, shell, smtp, sql
from taskagent.tools.errors import ToolError
from taskagent.tools.log_filter import without_credentials
from taskagent.tools.mcp import pool
from taskagent.tools.mcp.config import grants_of
from taskagent.tools.mcp.names import start_of_names
from taskagent.tools.mcp.oauth_sign_in import disconnect
from taskagent.tools.mcp.server import CREDENTIAL_NAME, CREDENTIAL_WITHIN
from taskagent.tools.models import Connection, seal
from taskagent.tools.undo.inverse.declaring import audit_move, move_declarations

Credentials = Mapping[str, str] | None

SINGLE_KINDS = (Connection.Kind.SMTP, Connection.Kind.SHELL)
# Options that could hide a key that nothing here recognises. The audit log says only that they changed.
UNAUDITED_OPTIONS = ("url", "command", "args", "env", "headers")

PROBES: dict[str, Callable[[Connection], str]] = {
    Connection.Kind.SQL: sql.probe,
    Connection.Kind.SMTP: smtp.probe,
    Connection.Kind.MAILBOX: mailbox.probe,
    Connection.Kind.HTTP: http.probe,
    Connection.Kind.MCP: pool.probe,
    Connection.Kind.MODEL: model.probe,
    Connection.Kind.SHELL: shell.probe,
}

# The options that decide who is given the credentials, and who can read them on the way.
DESTINATION_OPTIONS = ("engine", "host", "port", "sslmode", "security", "url", "command", "args", "cwd", "env")
PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:\S+@")


def save_connection(connection: Connection, credentials: Credentials = None, *, by: Account) -> Connection:
    require_admin(by)
    try:
        with transaction.atomic():
            saved = _with_credentials(connection, credentials)
            others = Connection.objects.filter(kind=saved.kind).exclude(pk=saved.pk)
            if saved.kind in SINGLE_KINDS and others.exists():
                raise ValidationError(_("There can be only one of these. Edit the one that exists."))
            stored = Connection.objects.filter(pk=saved.pk).first()
            saved.save()
            if stored and stored.name != saved.name:
                _follow_rename(stored, saved.name, by)
            _audit(by, stored, saved)
    except IntegrityError:
        raise ValidationError({"name": _("There is already one named %s.") % connection.name}) from None
    return saved


def remove_connection(connection: Connection, *, by: Account) -> None:
    require_admin(by)
    for grant in grants_of(connection):
        disconnect(grant, by=by)
    with transaction.atomic():
        connection.delete()
        audit.append(by, "connection.removed", connection, type=connection.kind)


def try_connection(connection: Connection, credentials: Credentials = None, *, by: Account) -> str:
    """Tests a connection without saving it. Says what it found, or raises a ToolError that says what is wrong."""
    require_admin(by)
    try:
        return without_credentials(probe(_with_credentials(connection, credentials)))
    except ToolError as error:
        raise ToolError(without_credentials(str(error))) from None


def as_it_would_be_saved(connection: Connection, credentials: Credentials = None, *, by: Account) -> Connection:
    """For a test that is made elsewhere, as a model's is."""
    require_admin(by)
    return _with_credentials(connection, credentials)


def probe(connection: Connection) -> str:
    """Connects, and says what it found. Raises a ToolError that says what is wrong."""
    return PROBES[connection.kind](connection)


def _audit(by: Account, stored: Connection | None, saved: Connection) -> None:
    before, after = ({"name": one.name, **one.options} if one else {} for one in (stored, saved))
    changed = [option for option in before | after if before.get(option) != after.get(option)]
    audit.append(
        by,
        "connection.changed" if stored else "connection.created",
        saved,
        type=saved.kind,
        changed=changed,
        values={option: after.get(option) for option in changed if option not in UNAUDITED_OPTIONS},
        credentials_changed=saved.sealed != (stored.sealed if stored else ""),
    )


def _with_credentials(connection: Connection, credentials: Credentials) -> Connection:
    connection.clean_fields(exclude=["options"])
    if exposed := [option for option, value in connection.options.items() if _holds_a_credential(option, value)]:
        advice = _("This seems to hold a password or key, and is not stored encrypted. Move it to the credentials.")
        raise ValidationError(dict.fromkeys(exposed, advice))
    sealed = _saved_credentials(connection) if credentials is None else seal(credentials)
    return Connection(
        id=connection.pk, kind=connection.kind, name=connection.name, options=connection.options, sealed=sealed
    )


def _saved_credentials(connection: Connection) -> str:
    """The sealed credentials that are stored. Raises ValidationError if they would now be sent somewhere else."""
    stored = Connection.objects.filter(pk=connection.pk).exclude(sealed="").first()
    if stored and _destination(stored) != _destination(connection):
        raise ValidationError(
            {"credentials": _("Saved credentials are not sent anywhere new. Type them again, or clear them.")}
        )
    return stored.sealed if stored else ""


def _destination(connection: Connection) -> list[Any]:
    options = connection.options
    provider = "" if options.get("url") else str(options.get("model", "")).partition(":")[0]
    return [connection.kind, provider, *(options.get(option) or None for option in DESTINATION_OPTIONS)]


def _follow_rename(stored: Connection, new: str, by: Account) -> None:
    """Updates rules and overrides, so that a rename changes nobody's access. Agents must treat both names alike."""
    if stored.kind == Connection.Kind.MCP:
        grants_of(stored).update(server=new)
        old, new = start_of_names(stored.name), start_of_names(new)
        _require_same_access("tools", f"{old}*", f"{new}*", lambda patterns, name: renames.endings(patterns, name[:-1]))
        moved = move_declarations(old, new)
        renames.rename_tools(old, new, by)
        audit_move(*moved, by)
    elif stored.kind in (Connection.Kind.SQL, Connection.Kind.HTTP):
        _require_same_access("connections", stored.name, new, _covers)
        curation.rename_connection(stored.name, new)
        if stored.kind == Connection.Kind.SQL:  # a request names its host, and not the connection
            renames.rename(Subject.CONNECTION, stored.name, new, by)


def _require_same_access(scope: str, old: str, new: str, reach: Callable[[Sequence[str], str], object]) -> None:
    if unlike := [who for who, patterns in _scopes(scope) if reach(patterns, old) != reach(patterns, new)]:
        words = _(
            "These agents or teams may use only one of “%(old)s” and “%(new)s”: %(names)s. "
            "Give each of them both names or neither, then rename it."
        )
        raise ValidationError(words % {"old": old, "new": new, "names": ", ".join(dict.fromkeys(unlike))})


def _covers(patterns: Sequence[str], name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _scopes(scope: str) -> Iterator[tuple[str, Sequence[str]]]:
    """Yields each agent's and team member's patterns. This app may not import theirs, so it looks them up by name."""
    yield from apps.get_model("tasks", "Agent").objects.values_list("name", scope)
    for team in apps.get_model("teams", "Team").objects.select_related("current"):
        yield from ((team.name, getattr(member, scope)) for member in team.definition.everyone.values())


def _holds_a_credential(option: str, value: Any) -> bool:
    """Whether an option seems to hold a credential. Options are not stored encrypted."""
    match value:
        case dict():
            return any(_is_credential(*pair) or _holds_a_credential(option, pair[1]) for pair in value.items())
        case list():
            flagged = any(_is_credential(*pair) for pair in pairwise(map(str, value)) if pair[0].startswith("-"))
            return flagged or any(_holds_a_credential(option, item) for item in value)
        case str() if option == "url" and re.search(r"://[^/]*@", value):
            return True
        case str():
            return bool(
                PASSWORD_IN_URL.search(value) or (option in DESTINATION_OPTIONS and CREDENTIAL_WITHIN.search(value))
            )
    return False


def _is_credential(name: str, value: Any) -> bool:
    """Whether a named value is a credential. What follows `--key` may also be a file, or the next flag."""
    return bool(CREDENTIAL_NAME.search(name)) and not str(value).startswith(("/", "./", "~/", "--"))
