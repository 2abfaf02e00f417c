"""Whether an installation is free to be restored into."""

import time

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import connection

from taskagent.accounts.models import Account
from taskagent.tools.models import Connection
from taskagent.upkeep import schema
from taskagent.upkeep.unpack import kept_in

OTHER_CLIENTS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
"""


def refuse_other_clients() -> None:
    """Processes on other machines hold no lock in our data folder. This one must be without its pool."""
    if connection.vendor == "sqlite":
        return
    for _ in range(10):  # a client that has just left stays listed for a moment
        with connection.cursor() as cursor:
            cursor.execute(OTHER_CLIENTS)
            if not cursor.fetchone()[0]:
                return
        time.sleep(0.2)
    raise ValidationError("The database is in use. Stop every server, worker and other client of it first.")


def has_data() -> bool:
    """Merely starting a server makes tables and shipped rules, but nobody can add to them without an account."""
    return (
        bool(kept_in(settings.HOME) or schema.unknown(schema.applied())) or _has_rows(Account) or _has_rows(Connection)
    )


def _has_rows(model: type[Account | Connection]) -> bool:
    return model._meta.db_table in connection.introspection.table_names() and model._default_manager.exists()
