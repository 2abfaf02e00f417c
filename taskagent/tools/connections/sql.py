"""A database that agents may query.

Options: `engine` (`sqlite`, `postgresql` or `mysql`) and `writable` (false unless given).
For SQLite, `path`: absolute, or inside the workspace.
For PostgreSQL, `host`, `port` (5432), `database`, `user` and `sslmode` (`prefer`).
For MySQL and MariaDB the same, with `port` 3306.
Credentials: `password`.
"""

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from taskagent.tools.connections.database import Database
from taskagent.tools.connections.mysql import MySQL
from taskagent.tools.connections.postgres import PostgreSQL
from taskagent.tools.connections.sqlite import SQLite
from taskagent.tools.errors import ToolError
from taskagent.tools.models import Connection

ENGINES: dict[str, type[Database]] = {"sqlite": SQLite, "postgresql": PostgreSQL, "mysql": MySQL}


def database(connection: Connection) -> Database:
    engine = connection.options.get("engine")
    if engine not in ENGINES:
        raise ToolError(f"The engine of {connection.name} must be {' or '.join(ENGINES)}, not {engine!r}.")
    return ENGINES[engine](connection)


def probe(connection: Connection) -> str:
    target = database(connection)
    with target.transaction(read_only=True, seconds=10) as session:
        count, warning = len(session.tables()), session.warning()
    found = ngettext(
        "Connected to %(engine)s and found %(count)d table.",
        "Connected to %(engine)s and found %(count)d tables.",
        count,
    )
    rights = _("Agents may read and change it.") if target.writable else _("Agents may only read it.")
    return f"{found % {'engine': target.label, 'count': count}} {rights} {warning}".strip()
