"""What teams answer when the loop asks. `taskagent.tasks.teamwork.Teamwork` says what each of these is for."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts.models import Account
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.models import Brief, Step, Task, TaskType
from taskagent.tasks.moves import Move
from taskagent.tasks.phrases import say
from taskagent.teams import coordinator
from taskagent.teams.board import Board, State
from taskagent.teams.briefing import briefing
from taskagent.teams.budgets import run_short
from taskagent.teams.failures import act_on_answer
from taskagent.teams.handing_in import hand_in
from taskagent.teams.messages import escalation
from taskagent.teams.messages.mailbox import must_wait
from taskagent.teams.messages.tools import tools_of
from taskagent.teams.models import Team, TeamRun
from taskagent.teams.rehearse import rehearse
from taskagent.teams.reports import take_report
from taskagent.teams.steering import rejoin

__all__ = [
    "act_on",
    "begin",
    "briefing",
    "disband",
    "hand_in",
    "must_wait",
    "next_move",
    "rejoin",
    "require_ready",
    "run_short",
    "tools_of",
]


def require_ready(brief: Brief) -> None:
    if brief.team and (problems := rehearse(brief.team.version, brief.agent).problems):
        words = _("The team %(team)s fails its rehearsal. %(problems)s")
        raise ValidationError(words % {"team": brief.team, "problems": " ".join(map(str, problems))})


SHAPES = {"pipeline": say("a pipeline"), "orchestrator": say("an orchestrator"), "mesh": say("a mesh")}


def begin(parent: Task) -> None:
    version = Team.objects.get(tasks=parent).version
    TeamRun.objects.create(task=parent, version=version)
    team = version.definition
    parent.type = parent.type or TaskType.named(team.task_type)
    summary = say("The team {team} takes this task, as {shape}.", team=team.name, shape=SHAPES[team.shape])
    record(parent, Kind.PLANNED, summary, team=team.name, version=version.number)


def next_move(parent: Task) -> Move:
    return coordinator.next_move(Board(parent))


def act_on(parent: Task, question: Step, answer: str, by: Account) -> None:
    if question.purpose == Step.Purpose.DISAGREEMENT:
        escalation.act_on(parent, question, answer)
    else:
        act_on_answer(Board(parent), answer, by)


def disband(parent: Task) -> None:
    """A member that finished just before keeps its result, so a retry does not repeat it."""
    for pk in (
        parent.children.exclude(report_at=None).exclude(status=Task.Status.CANCELLED).values_list("pk", flat=True)
    ):
        with changing(pk) as member:
            take_report(parent, member)
    parent.subtasks.filter(state__in=[State.QUEUED, State.RUNNING]).update(state=State.CANCELLED)
