"""All that the loop asks of teams, which are a layer above it. It asks nothing for a task that is in none."""

from collections.abc import Iterable
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from django.conf import settings

from taskagent.accounts.models import Account
from taskagent.tasks.models import Brief, Step, Task
from taskagent.tasks.moves import Move
from taskagent.tools.tool import Tool


class Briefing(NamedTuple):
    """A member's part of its prompt."""

    instructions: str
    contract: str
    objection: str  # why its last output came back


class Teamwork(Protocol):
    """A `parent` is a task that a team carries out, and a `member` is one of its children."""

    def require_ready(self, brief: Brief) -> None:
        """Raises ValidationError if the brief's team fails its rehearsal."""

    def begin(self, parent: Task) -> None:
        """On a locked task that has just been submitted."""

    def next_move(self, parent: Task) -> Move: ...

    def act_on(self, parent: Task, question: Step, answer: str, by: Account) -> None:
        """A person has answered one of the team's own questions."""

    def disband(self, parent: Task) -> None:
        """The locked parent is ending, and its members have ended."""

    def rejoin(self, parent: Task, member: Task) -> None:
        """Both are locked, and a person has revived the member. Raises Conflict if the team has moved on."""

    def briefing(self, member: Task) -> Briefing: ...

    def tools_of(self, member: Task) -> Iterable[Tool]:
        """Those that it has for being in the team."""

    def must_wait(self, member: Task, step: Step) -> bool:
        """Whether the locked member's next step waits for a message. The message resumes it."""

    def hand_in(self, member: Task, output: str) -> None:
        """The locked member says that it has finished."""

    def run_short(self, member: Task, steps_wanted: int) -> None:
        """The locked member has used up its share of the budget."""


def teamwork() -> Teamwork:
    return cast(Teamwork, import_module(settings.TEAMWORK))
