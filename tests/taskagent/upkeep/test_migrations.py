"""A migration must do the same in every later release."""

import inspect
import sys

from django.db.migrations import RunPython
from django.db.migrations.loader import MigrationLoader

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
