"""Where the values of a task's call came from: its brief, its memories, and the index of what it has seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from django.db.models import Q

from approvals.analysis.facts import MAX_CHARACTERS
from approvals.encryption import digest_key_marker
from approvals.masking import masked
from approvals.models import Action
from approvals.proposal import Proposal
from approvals.sources.source import Origin, Source
from approvals.sources.tracing import Statement, trace
from approvals.values import abridged
from memory.models import Memory, SkillVersion
from taskagent.tasks.engine import seen
from taskagent.tasks.models import Task

MAX_CHAIN = 20  # earlier tasks of a conversation that are looked at
# A lesson or a procedure can quote a tool. A rejection's reason or a removal can name the very value that is unwanted.
MAY_QUOTE = (
    Q(kind__in=[Memory.Kind.LESSON, Memory.Kind.PROCEDURE])
    | Q(taught_by__isnull=False, topic="")
    | Q(kind=Memory.Kind.PREFERENCE, detail__verb="remove")
)
MEMORIES = (
    Memory.objects.order_by()
    .only("text", "detail", "owner", "task_type", "status", "valid_from", "valid_until")
    .annotate(may_quote=MAY_QUOTE)
)
ACTIVE = MEMORIES.filter(status=Memory.Status.ACTIVE)


def sources_of(task: Task, proposal: Proposal) -> list[Source]:
    """Its cost does not grow with the task's steps. The task may be unsaved, if the call is about to open it."""
    args = proposal.shown["args"] if proposal.shown else proposal.call.args
    shown = masked({name: abridged(value, 2 * MAX_CHARACTERS, MAX_CHARACTERS) for name, value in args.items()})
    call, today = replace(proposal.call, args=shown), task.local_now.date()
    if task.pk is None or task.driver == Task.Driver.SINGLE:
        sources = trace(call, proposal.facts, today, [], lambda forms: (), is_told=False)
        return [replace(one, may_be_prose=False) for one in sources]  # it has read nothing through us
    chain = _chain(task)
    family = [*chain, *_members(chain)]
    statements = [*_briefs(task, chain), *_remembered(task, call.tool)]
    is_told = all(map(_is_indexed, family)) and _earlier(chain[-1]) is None and not _hides_something(task, call.cwd)
    look_up = partial(seen.look_up, task, {one.pk for one in family})
    return trace(call, proposal.facts, today, statements, look_up, is_told=is_told)


def _chain(task: Task) -> list[Task]:
    """The task, its team's task, and those that it corrects or replies to, the latest first."""
    chain = [task]
    while len(chain) <= MAX_CHAIN and (earlier := _earlier(chain[-1])):
        chain.append(earlier)
    return chain


def _earlier(task: Task) -> Task | None:
    return task.parent or (task.redoes.task if task.redoes else task.follows)


def _members(chain: Sequence[Task]) -> list[Task]:
    teams = [one.pk for one in chain if one.driver == Task.Driver.TEAM]
    return list(Task.objects.filter(parent__in=teams).only("index_key", "images")) if teams else []


def _is_indexed(task: Task) -> bool:
    """Not if it is older than the index or than the secret key, or if its model was shown attached images."""
    return task.index_key == digest_key_marker() and not task.images


def _hides_something(task: Task, cwd: str) -> bool:
    """Whether an outside agent knows more than it has told. A coding agent always does: it has a person beside it."""
    if not task.is_outside:
        return False
    if cwd or not task.has_goal:
        return True
    unreported = [Action.Status.RUNNING, Action.Status.UNKNOWN]
    return task.open_from is not None and task.open_steps().filter(action__status__in=unreported).exists()


def _briefs(task: Task, chain: Sequence[Task]) -> Iterator[Statement]:
    """What people wrote for the task. A member's goal is left out, since a model may have written it."""
    for one in chain:
        today, other = one.local_now.date(), None if one is task else one.pk
        if one.has_goal and not one.is_member:
            yield Statement(Origin.GOAL, "\n".join([one.goal, *one.constraints, *one.attachments]), today, other)
        if one.driver == Task.Driver.TEAM:
            yield Statement(Origin.PERSON, one.team_run.version.source, today, other)
    today = task.local_now.date()
    yield Statement(Origin.GOAL, task.requester.email, today)  # as in "send it to me"
    yield Statement(Origin.PERSON, task.agent.prompt, today)


def _remembered(task: Task, tool: str) -> Iterator[Statement]:
    """The memories that it was given, and the skills that it runs, with the preferences that fill in their calls."""
    today = task.local_now.date()
    standing = [] if task.is_outside else [ACTIVE.filter(pinned=True)]
    if task.skill_versions:
        standing.append(ACTIVE.filter(kind=Memory.Kind.PREFERENCE, tool=tool))
    given = MEMORIES.filter(given_to=task)
    for memory in given.union(*standing, all=True) if standing else given:
        if task.scope.admits(memory):
            statement = Statement(Origin.MEMORY, memory.text, today, memory=memory.pk, may_quote=bool(memory.may_quote))
            yield replace(statement, quotes_error="failure" in memory.detail)
    if task.skill_versions:
        sources = SkillVersion.objects.filter(pk__in=task.skill_versions).values_list("source", flat=True)
        yield from (Statement(Origin.MEMORY, source, today) for source in sources)
