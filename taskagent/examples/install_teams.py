"""The demo's two teams, with their members' skills and something to work on."""

import logging
from importlib.resources import files
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from memory import library as skills
from taskagent.accounts.models import Account
from taskagent.examples.market import create_sources
from taskagent.examples.repository import create_repository
from taskagent.tasks.models import Schedule
from taskagent.tasks.schedules import save_schedule
from taskagent.teams import library as teams
from taskagent.teams.models import Team
from taskagent.tools.errors import ToolError

MONDAY_MORNING = "0 8 * * mon"
logger = logging.getLogger(__name__)


def install_teams(owner: Account) -> None:
    """Safe at every start: it adds what is missing, and leaves alone what a person has changed."""
    create_sources(Path(settings.WORKSPACE, "market"), timezone.localdate())
    _install_market_research(owner)
    _install("repo-maintenance")
    try:
        create_repository(Path(settings.WORKSPACE, "teapot-timer"))
    except ToolError as error:
        logger.warning("The team repo-maintenance has no sample repository. %s", error)


@transaction.atomic
def _install_market_research(owner: Account) -> None:
    """The schedule comes only with the team's first version, so one that was deleted stays deleted."""
    is_new = not Team.objects.filter(name="market-research").exists()
    team = _install("market-research")
    if is_new:
        schedule, goal = Schedule(requester=owner), team.definition.example
        save_schedule(schedule, owner, MONDAY_MORNING, settings.TIME_ZONE, goal=goal, team=team)


def _install(name: str) -> Team:
    folder = files("taskagent.examples") / "teams" / name
    for skill in sorted((folder / "skills").iterdir(), key=str):
        skills.save_shipped(skill.read_bytes())
    return teams.save_shipped((folder / "team.yaml").read_bytes())
