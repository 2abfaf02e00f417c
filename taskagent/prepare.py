"""Brings the database up to this release. Every command that needs it calls this first."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from approvals.rules import install_shipped_rules
from taskagent.tasks.models import Agent

ADVISORY_LOCK = 0x7461736B  # "task"


def prepare() -> None:
    with _alone():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, skip_checks=True)
        install_shipped_rules()
        Agent.default()


@contextmanager
def _alone() -> Iterator[None]:
    """Processes that start together take turns."""
    if connection.vendor == "sqlite":
        with FileLock(settings.HOME / "prepare.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [ADVISORY_LOCK])
