"""What an admin does to connections.

`credentials` replaces the saved ones. None keeps them, and an empty mapping clears them.
"""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from approvals import audit
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_admin
from taskagent.tools.connections.exposure import DESTINATION, holds_a_credential
from taskagent.tools.connections.probe import probe
from taskagent.tools.connections.renaming import follow_rename
from taskagent.tools.credentials import seal
from taskagent.tools.errors import ToolError
from taskagent.tools.log_filter import without_credentials
from taskagent.tools.mcp.config import grants_of
from taskagent.tools.mcp.oauth.connecting import disconnect
from taskagent.tools.models import Connection

Credentials = Mapping[str, str] | None

ONE_ONLY = (Connection.Kind.SMTP, Connection.Kind.SHELL)
# Options that could hide a key that nothing here recognises. The audit log says only that they changed.
UNQUOTED = ("url", "command", "args", "env", "headers")


def save_connection(connection: Connection, credentials: Credentials = None, *, by: Account) -> Connection:
    require_admin(by)
    try:
        with transaction.atomic():
            saved = _with_credentials(connection, credentials)
            others = Connection.objects.filter(kind=saved.kind).exclude(pk=saved.pk)
            if saved.kind in ONE_ONLY and others.exists():
                raise ValidationError(_("There can be only one of these. Edit the one that exists."))
            stored = Connection.objects.filter(pk=saved.pk).first()
            saved.save()
            if stored and stored.name != saved.name:
                follow_rename(stored, saved.name, by)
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
    """Connects and saves nothing. Says what it found, or raises a ToolError that says what is wrong."""
    require_admin(by)
    try:
        return without_credentials(probe(_with_credentials(connection, credentials)))
    except ToolError as error:
        raise ToolError(without_credentials(str(error))) from None


def _audit(by: Account, stored: Connection | None, saved: Connection) -> None:
    before, after = ({"name": one.name, **one.options} if one else {} for one in (stored, saved))
    changed = [option for option in before | after if before.get(option) != after.get(option)]
    audit.append(
        by,
        "connection.changed" if stored else "connection.created",
        saved,
        type=saved.kind,
        changed=changed,
        values={option: after.get(option) for option in changed if option not in UNQUOTED},
        credentials_changed=saved.sealed != (stored.sealed if stored else ""),
    )


def _with_credentials(connection: Connection, credentials: Credentials) -> Connection:
    connection.clean_fields(exclude=["options"])
    if exposed := [option for option, value in connection.options.items() if holds_a_credential(option, value)]:
        advice = _("This seems to hold a password or key, and is not stored encrypted. Move it to the credentials.")
        raise ValidationError(dict.fromkeys(exposed, advice))
    sealed = _kept(connection) if credentials is None else seal(credentials)
    return Connection(
        id=connection.pk, kind=connection.kind, name=connection.name, options=connection.options, sealed=sealed
    )


def _kept(connection: Connection) -> str:
    stored = Connection.objects.filter(pk=connection.pk).exclude(sealed="").first()
    if stored and _destination(stored) != _destination(connection):
        raise ValidationError(
            {"credentials": _("Saved credentials are not sent anywhere new. Type them again, or clear them.")}
        )
    return stored.sealed if stored else ""


def _destination(connection: Connection) -> list[Any]:
    options = connection.options
    provider = "" if options.get("url") else str(options.get("model", "")).partition(":")[0]
    return [connection.kind, provider, *(options.get(option) or None for option in DESTINATION)]
