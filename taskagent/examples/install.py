"""Installs the demo's examples: a shop with its connections and skills, and two teams with something to work on."""

import logging
from importlib.resources import files
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from memory.library import store
from memory.library.store import save_shipped
from taskagent.accounts.models import Account
from taskagent.examples.market import create_sources
from taskagent.examples.repository import create_repository
from taskagent.examples.shop import stock_shop
from taskagent.tasks.models import Schedule
from taskagent.tasks.verbs.schedules import save_schedule
from taskagent.teams import library as teams
from taskagent.teams.models import Team
from taskagent.tools.errors import ToolError
from taskagent.tools.models import Connection

FIRST_GOAL = "Send the weekly sales report"
REFUND_GOAL = "Handle the refund in ticket 58"
SHOP = "shop.sqlite3"
MONDAY_MORNING = "0 8 * * mon"
logger = logging.getLogger(__name__)


def install_examples() -> None:
    """Adds the shop and its skills, or brings its orders up to today. It is safe to call at every start."""
    stock_shop(Path(settings.WORKSPACE, SHOP), timezone.localdate())
    options = {"engine": "sqlite", "path": SHOP, "writable": True}
    Connection.objects.get_or_create(kind=Connection.Kind.SQL, name="shop", defaults={"options": options})
    Connection.objects.get_or_create(kind=Connection.Kind.MAILBOX, name="demo")
    for name in ("weekly-sales-report", "clean-up-temporary-tables", "refund-a-ticket"):
        save_shipped(files("taskagent.examples").joinpath(f"skills/{name}.yaml").read_bytes())


def install_teams(owner: Account) -> None:
    """Adds the teams, and leaves alone what a person has changed. It is safe to call at every start."""
    create_sources(Path(settings.WORKSPACE, "market"), timezone.localdate())
    _install_market_research(owner)
    _install("repo-maintenance")
    try:
        create_repository(Path(settings.WORKSPACE, "teapot-timer"))
    except ToolError as error:
        logger.warning("The team repo-maintenance has no sample repository. %s", error)


@transaction.atomic
def _install_market_research(owner: Account) -> None:
    """Adds the schedule only with the team's first version, so that a deleted one stays deleted."""
    is_new = not Team.objects.filter(name="market-research").exists()
    team = _install("market-research")
    if is_new:
        schedule, goal = Schedule(requester=owner), team.definition.example
        save_schedule(schedule, owner, MONDAY_MORNING, settings.TIME_ZONE, goal=goal, team=team)


def _install(name: str) -> Team:
    folder = files("taskagent.examples") / "teams" / name
    for skill in sorted((folder / "skills").iterdir(), key=str):
        store.save_shipped(skill.read_bytes())
    return teams.save_shipped((folder / "team.yaml").read_bytes())
