"""Gives a call its sources and concerns, and tells which concerns are news to those who decide it.

A call's sources are worked out once: they say what its agent had seen when it chose the values. Only a value that came
from an approval which was then taken back, or whose call was undone, is traced again. Its concerns are kept too, and
only what has happened since can add to them.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.db import Error as DatabaseFault
from django.db.models import Q

from approvals.arguments import changes
from approvals.concerns.concern import Concern, ConcernKind
from approvals.models import Revision
from approvals.phrases import say
from approvals.proposal import Proposal
from approvals.scrutiny import Scrutiny, argument_of
from approvals.sources.source import Origin, Source
from approvals.sources.tracing import MAX_SOURCES
from approvals.values import canonical
from taskagent.tasks.engine.gate.concerns import concerns_about
from taskagent.tasks.engine.gate.sources import sources_of
from taskagent.tasks.models import Event, Step, Task

# The kinds that an event can raise while a call waits. The others would only waver as the record of approvals grows.
# The words reach the call's agent, so they tell nothing of other tasks.
NEWS = {
    ConcernKind.REPEAT: say("The same write has been made by another call."),
    ConcernKind.REJECTED_BEFORE: say("A call like it has been rejected or corrected."),
    ConcernKind.AGAINST_CONSTRAINT: say("It goes against a constraint of its task."),
}
logger = logging.getLogger(__name__)


def scrutinise(task: Task, proposal: Proposal) -> Scrutiny | None:
    """None if they could not be worked out. No rule then lets a write pass."""
    if task.is_undo:  # no agent chose its values
        return Scrutiny(Scrutiny.of(proposal.based_on).sources if proposal.based_on else [], [])
    try:
        return _scrutinise(task, proposal)
    except DatabaseFault:
        raise
    except Exception:
        logger.exception("Working out the sources and concerns of a call of %s failed", proposal.call.tool)
        return None


def late_concerns(shown: Revision, now: Proposal) -> list[Concern]:
    """The call's concerns of a kind that its revision does not have. Only its card shows these."""
    return [one for one in now.concerns or () if one.kind not in shown.concern_kinds]


def news_about(step: Step, now: Proposal, deciders: Collection[int]) -> str:
    """Why people must see the call again for a concern that its card did not show, or "".

    It is no news that two calls are alike if they are of one reply, or if one of the `deciders` decided the other.
    A card shows each kind from then on, so no kind asks twice.
    """
    shown = step.action.revision
    if shown.concerns is None:  # none were looked for, so none is known to be new. Its card draws those that it has.
        return ""
    new = [one for one in late_concerns(shown, now) if one.kind in NEWS]
    others = Step.objects.filter(action__in=[one.action for one in new if one.action])
    is_decided = Q(action__revisions__decisions__by__in=deciders, action__revisions__decisions__is_taken_back=False)
    is_seen = Q(task=step.task_id, turn=step.turn) | is_decided
    seen = set(others.filter(is_seen, action__undone="").values_list("action", flat=True)) if new else set()
    return next((NEWS[one.kind] for one in new if one.action not in seen), "")


def _scrutinise(task: Task, proposal: Proposal) -> Scrutiny:
    earlier = proposal.based_on
    lapsed = _lapsed_sources(earlier) if earlier else []
    if earlier and (lapsed or changes(earlier.exact.args, proposal.call.args)):
        sources = _after_change(task, earlier, proposal.call.args, sources_of(task, proposal), lapsed)
    elif earlier and earlier.sources is not None:
        return _with_news(task, proposal, earlier)
    else:
        sources = sources_of(task, proposal)
    return Scrutiny(sources, concerns_about(task, proposal, sources))


def _with_news(task: Task, proposal: Proposal, earlier: Revision) -> Scrutiny:
    kept, action = Scrutiny.of(earlier), earlier.action
    if earlier.rule_name and not action.is_asked and not task.config.rulebook.tests_scrutiny(action.tool):
        return kept  # a rule allowed it, and no concern would change that
    found = concerns_about(task, proposal, kept.sources, reads_files=False)
    news = [one for one in found if one.kind in NEWS and one.kind not in earlier.concern_kinds]
    return replace(kept, concerns=[*kept.concerns, *news])


def _lapsed_sources(revision: Revision) -> list[Source]:
    """Those that a person gave in deciding another call, whose approval has been taken back or undone since."""
    given = [Source.from_json(one) for one in revision.sources or () if one.get("event")]
    if not given:
        return []
    step, cited = revision.action.step, Q()
    for one in given:
        cited |= Q(task=one.task or step.task_id, seq=one.event)
    events = Event.objects.filter(cited, kind__in=Event.LAPSING).exclude(step=step).only("task", "seq", "kind", "step")
    lapsed = {(event.task_id, event.seq) for event in events if event.has_lapsed}
    return [one for one in given if (one.task or step.task_id, one.event) in lapsed]


def _after_change(
    task: Task, earlier: Revision, args: Mapping[str, Any], sources: Sequence[Source], lapsed: Collection[Source]
) -> list[Source]:
    """What an editor typed is a person's. The rest keep their sources, unless those have `lapsed`.

    After a redo, the sources that are kept are in another task.
    """
    standing = (one for one in Scrutiny.of(earlier).sources if one not in lapsed)
    kept = {(argument_of(one, earlier.args), one.value): one for one in standing}
    edited = {name: canonical(sides.get("before", "")) for name, sides in changes(earlier.exact.args, args).items()}
    home = earlier.action.step.task_id
    has_all = earlier.sources is not None and len(earlier.sources) < MAX_SOURCES

    def after_edit(source: Source) -> Source:
        argument = argument_of(source, args)
        if same := kept.get((argument, source.value)):
            same = same if home == task.pk else seen_in(home, same)
            return replace(same, path=source.path, is_part=source.is_part, is_target=source.is_target)
        is_typed = argument in edited and (has_all or source.value not in edited[argument])
        is_theirs = is_typed and source.origin != Origin.GOAL
        return replace(source, origin=Origin.PERSON, may_be_prose=False) if is_theirs else source

    return [after_edit(source) for source in sources]


def seen_in(task: int, source: Source) -> Source:
    record = source.record and source.record._replace(task=source.record.task or task)
    return replace(source, task=source.task or (task if source.step or source.event else None), record=record)
