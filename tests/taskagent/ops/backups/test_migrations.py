"""A migration must do the same in every later release."""

import inspect
import sys

from django.db import connection
from django.db.migrations import RunPython
from django.db.migrations.loader import MigrationLoader

from taskagent.ops import database
from taskagent.ops.archive import reading
from tests.taskagent.ops.backups.test_past_rows import DUMP

OURS = ("approvals.", "memory.", "taskagent.")


def test_no_data_migration_uses_a_function_or_model_of_today():
    migrations = MigrationLoader(None).disk_migrations.values()
    modules = {one.__module__ for one in migrations if any(isinstance(step, RunPython) for step in one.operations)}
    borrowed = [
        f"{module}: {name}"
        for module in modules
        for name, value in vars(sys.modules[module]).items()
        if (home := inspect.getmodule(value)) and home.__name__ != module and home.__name__.startswith(OURS)
    ]
    assert (len(modules) > 3, borrowed) == (True, [])


def test_a_new_database_is_what_the_migrations_would_have_made(move_to):
    """A new database skips them, so none may add a row, or anything else that the models do not describe."""
    move_to("migrated", "postgresql")
    with reading(DUMP) as archive, database.all_or_nothing():
        database.rebuild(set(archive.manifest.migrations))  # the released ones, which never change
        database.catch_up()
    migrated = describe_tables(), database.applied()
    with database.all_or_nothing():
        database.rebuild(database.shipped())
    assert (describe_tables(), database.applied()) == migrated


def describe_tables():
    """Each table's count of rows, columns and constraints. The order of columns and generated names may differ."""
    introspection = connection.introspection
    with connection.cursor() as cursor:
        described = {"triggers": cursor.execute("SELECT trigger_name FROM information_schema.triggers").fetchall()}
        for table in introspection.table_names(include_views=True):
            rows = cursor.execute(f"SELECT count(*) FROM {table}").fetchone()
            columns = {column.name: column for column in introspection.get_table_description(cursor, table)}
            constraints = sorted(map(str, introspection.get_constraints(cursor, table).values()))
            described[table] = rows, columns, constraints
    return described
