"""Which migrations a database has had, and which tables they made."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import psycopg
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

from approvals.models import Action

Migration = tuple[str, str]  # its app, and its name
RECORD = MigrationRecorder.Migration._meta.db_table


def reach() -> None:
    if connection.vendor == "postgresql":
        # The pool would wait for half a minute, and then not say why.
        psycopg.connect(**connection.get_connection_params()).close()


def applied() -> set[Migration]:
    return set(MigrationRecorder(connection).applied_migrations())


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def unknown(migrations: Collection[Migration]) -> list[str]:
    """Those that only a newer release has."""
    shipped = MigrationLoader(None).disk_migrations
    known = {*shipped, *(squashed for migration in shipped.values() for squashed in migration.replaces)}
    return sorted(f"{app}.{name}" for app, name in set(migrations) - known)


def refuse_foreign() -> None:
    if unknown(applied()) and Action._meta.db_table not in connection.introspection.table_names():
        raise ValidationError("The database belongs to another application. Give taskagent a database of its own.")


def refuse_newer() -> None:
    refuse_foreign()
    if newer := unknown(applied()):
        raise ValidationError(
            f"The database is from a newer release of taskagent: this one does not know the migration {newer[0]}. "
            "Install that release, or restore a backup from before the upgrade with `taskagent restore --replace`."
        )


def models_at(migrations: Collection[Migration]) -> dict[str, type[Model]]:
    """The models as these migrations left them, by table. Many-to-many tables are among them."""
    graph = MigrationLoader(None).graph
    apps = graph.make_state([migration for migration in migrations if migration in graph.nodes]).apps
    models = apps.get_models(include_auto_created=True)
    return {m._meta.db_table: m for m in models if m._meta.managed and not m._meta.proxy}


def own_tables() -> list[str]:
    """Tables that others keep in the same database are left alone. A newer release's are known by their apps."""
    migrations = applied()
    known = models_at(migrations)
    prefixes = tuple(f"{app}_" for app, _ in migrations) if unknown(migrations) else ()
    return [table for table in connection.introspection.table_names() if table in known or table.startswith(prefixes)]


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """A transaction that migrations can run in. SQLite allows that only if its foreign keys were off beforehand."""
    with connection.constraint_checks_disabled(), transaction.atomic():
        yield
        connection.check_constraints()


def rebuild(migrations: Collection[Migration]) -> None:
    """Replaces our tables with the ones that these migrations make."""
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        for table in [*own_tables(), RECORD]:
            cursor.execute(f"DROP TABLE IF EXISTS {connection.ops.quote_name(table)}{cascade}")
    _apply(lambda migration: migration in migrations)


def catch_up() -> None:
    _apply(lambda _: True)


def _apply(is_wanted: Callable[[Migration], bool]) -> None:
    """For use within one transaction."""
    executor = MigrationExecutor(connection, _check_as_a_commit_would)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate([], plan=[(m, backwards) for m, backwards in plan if is_wanted((m.app_label, m.name))])


def _check_as_a_commit_would(stage: str, migration: object = None, fake: bool | None = False) -> None:
    """PostgreSQL alters no table that has checks outstanding. This also defers again the keys that Django adds."""
    if stage == "apply_success" and connection.vendor == "postgresql":
        connection.check_constraints()
