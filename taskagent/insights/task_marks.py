"""What counts in a task as a whole."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from memory.models import SkillUse
from taskagent.accounts.models import SIMULATED
from taskagent.insights import mistakes
from taskagent.insights.models import Mark, Measure, Part
from taskagent.insights.sources import Entry, Subject, entries_by
from taskagent.tasks.journal import Kind
from taskagent.tasks.models import Event, Task
from taskagent.teams.models import Attempt
from taskagent.teams.usage import Usage

Driver = Task.Driver
KINDS = (Kind.ENDED, Kind.REVIEWED, Kind.RETURNED, Kind.WARNING)


def task_marks(tasks: Mapping[int, Subject]) -> Iterator[Mark]:
    verdicts = Event.objects.filter(task__in=tasks, kind__in=KINDS)
    journals, shares = entries_by("task", verdicts), _members_shares(tasks)
    for task in tasks.values():
        yield from _returns(task, journals[task.id]) if task.is_member else _kind(task)
        for result in _by_result(journals[task.id]):
            yield from _verdict(task, result)
        if task.driver not in (Driver.OUTSIDE, Driver.SINGLE):
            yield _work(task, shares[task.id])
    yield from _savings(tasks)


def _kind(task: Subject) -> Iterator[Mark]:
    yield task.mark(Measure.TASK, "", Part.SIMULATED if task.requester__name == SIMULATED else "")
    if task.driver == Driver.SKILL:
        yield task.mark(Measure.DRIVER, "", Part.SKILL)
    elif task.driver == Driver.MODEL:
        yield task.mark(Measure.DRIVER, "", Part.HANDED_OVER if task.skill_id else Part.MODEL)


def _returns(member: Subject, journal: list[Entry]) -> Iterator[Mark]:
    for entry in journal:
        if entry.kind == Kind.RETURNED:
            yield member.mark(Measure.RESULT, member.role, Part.RETURNED, entry)
    if member.status == Task.Status.SUCCEEDED and member.accepted is None:
        yield member.mark(Measure.RESULT, member.role, Part.ACCEPTED)


def _by_result(journal: list[Entry]) -> list[list[Entry]]:
    """A task that is sent on after its end has another result, which is judged afresh."""
    results: list[list[Entry]] = []
    for entry in journal:
        if entry.kind == Kind.ENDED or not results:
            results.append([])
        results[-1].append(entry)
    return results


def _verdict(task: Subject, result: list[Entry]) -> Iterator[Mark]:
    """A refusal corrects a result once, however often it is said. The last word stands, and replaces a check's."""
    reviews = [entry for entry in result if entry.kind == Kind.REVIEWED]
    if refusals := [entry for entry in reviews if not entry.data.get("accepted")]:
        yield task.mark(Measure.CORRECTION, "", Part.REFUSED, refusals[-1])
        yield task.mark(Measure.MISTAKE, mistakes.in_result(task, refusals[-1]), entry=refusals[-1])
    if reviews:
        part = Part.ACCEPTED if reviews[-1].data.get("accepted") else Part.REFUSED
        yield task.mark(Measure.RESULT, task.role, part, reviews[-1])
    elif unmet := [entry for entry in result if "unmet" in entry.data]:
        yield task.mark(Measure.RESULT, task.role, Part.UNMET, unmet[-1])


def _work(task: Subject, of_members: Usage) -> Mark:
    return task.mark(
        Measure.WORK,
        task.role,
        tokens=max(task.input_tokens + task.output_tokens - of_members.tokens, 0),
        microdollars=max(round((task.cost - of_members.cost) * 10**6), 0),
        microseconds=max(round((task.worked_seconds - of_members.worked_seconds) * 10**6), 0),
    )


def _members_shares(tasks: Mapping[int, Subject]) -> dict[int, Usage]:
    """What each team's books hold on behalf of its members, who are counted by themselves."""
    teams = [task.id for task in tasks.values() if task.driver == Driver.TEAM]
    shares: dict[int, Usage] = defaultdict(Usage)
    for team, counted in Attempt.objects.filter(subtask__parent__in=teams).values_list("subtask__parent", "counted"):
        shares[team] += Usage.from_json(counted)
    return shares


def _savings(tasks: Mapping[int, Subject]) -> Iterator[Mark]:
    skilled = [task.id for task in tasks.values() if task.skill_id]
    uses = SkillUse.objects.filter(task_id__in=skilled, tokens_saved__gt=0)
    for task_id, skill, tokens in uses.values_list("task_id", "skill__name", "tokens_saved"):
        yield tasks[task_id or 0].mark(Measure.SAVING, skill, tokens=round(tokens))
