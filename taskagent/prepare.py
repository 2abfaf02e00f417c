"""Brings the database up to this release. Every command that needs it calls this first."""

import logging
from contextlib import AbstractContextManager

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from approvals.rules import install_shipped_rules
from memory import index
from taskagent import home
from taskagent.tasks.models import Agent, Purge
from taskagent.tools.mcp.renames import recognise_configured
from taskagent.turns import turn
from taskagent.upkeep import schema

ADVISORY_LOCK = 0x7461736B  # "task"; the same in every release, since two may start side by side
logger = logging.getLogger(__name__)


def prepare() -> None:
    home.occupy(settings.HOME)
    with alone():
        schema.refuse_newer()
        if connection.vendor == "sqlite" and schema.is_behind():
            _upgrade_sqlite()
        else:
            upgrade()


def upgrade() -> None:
    if schema.is_behind():
        call_command("migrate", verbosity=0, skip_checks=True)
    index.add_missing()
    install_shipped_rules()
    Agent.default()
    recognise_configured()
    Purge.objects.get_or_create(pk=Purge.ONLY)


def _upgrade_sqlite() -> None:
    if schema.applied():
        from taskagent.upkeep.backup import back_up_before_upgrade  # slow to import, and seldom needed

        logger.warning("Upgrading the database. A backup from before is at %s", back_up_before_upgrade())
    with schema.all_or_nothing():
        upgrade()


def alone() -> AbstractContextManager[bool]:
    """Processes that start together take turns."""
    return turn("prepare", wait=True, key=ADVISORY_LOCK)
