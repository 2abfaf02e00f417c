"""Preferences: learned from what people change at the gate, and filled into the calls of skills."""

from collections.abc import Collection, Mapping
from typing import Any

from django.db import transaction

from memory import standing
from memory.changes import Change, changes
from memory.evidence import Citation, cite, is_cited
from memory.keys import digest
from memory.models import Memory
from memory.scope import Scope

Args = Mapping[str, Any]


@transaction.atomic
def learn_from_edit(scope: Scope, tool: str, before: Args, after: Args, citation: Citation) -> list[Memory]:
    """Returns the preferences that gained evidence, for or against: none when the event was seen before."""
    made = {digest(tool, change.topic): change for change in changes(dict(before), dict(after))}
    undone = {digest(tool, change.topic): change for change in changes(dict(after), dict(before))}
    touched = []
    for topic in sorted(made | undone):  # one order of locking for every caller
        # Created before locking, so that callers who meet on a new topic have a row to queue on.
        proposed = _propose(scope, tool, topic, made[topic]) if topic in made else None
        rivals = standing.lock_topic(scope, topic)
        if is_cited(citation, rivals):
            continue
        if proposed:
            touched.append(_support(proposed, made[topic], citation))
        if topic in undone:
            key = digest(tool, undone[topic].as_json())
            touched += [_contradict(rival, undone[topic], citation) for rival in rivals if rival.key == key]
    return touched


def fill(scope: Scope, tool: str, args: Args, fixed: Collection[str]) -> tuple[dict[str, Any], list[Memory]]:
    """The arguments with active preferences applied to all but the fixed ones, and the preferences that mattered."""
    filled, used = dict(args), []
    for preference in in_force(scope):
        if preference.tool != tool or not preference.detail:
            continue
        change = Change.from_json(preference.detail)
        if change.path[0] not in fixed and (changed := change.apply(filled)) != filled:
            filled = changed
            used.append(preference)
    return filled, used


def in_force(scope: Scope) -> list[Memory]:
    """Active preferences, those of the narrowest scope first. On one topic, the narrowest is the only one."""
    outwards = scope.outwards()
    active = scope.active().filter(kind=Memory.Kind.PREFERENCE)
    by_topic: dict[str | int, Memory] = {}
    for preference in sorted(active, key=lambda memory: (outwards.index(Scope.of(memory)), memory.pk)):
        by_topic.setdefault(preference.topic or preference.pk, preference)
    return list(by_topic.values())


def _propose(scope: Scope, tool: str, topic: str, change: Change) -> Memory:
    text = f"When calling {tool}, {change}."
    return Memory.objects.get_or_create(
        key=digest(tool, change.as_json()),
        owner_id=scope.owner_id,
        task_type=scope.task_type,
        defaults={"kind": "preference", "text": text, "tool": tool, "topic": topic, "detail": change.as_json()},
    )[0]


def _support(preference: Memory, change: Change, citation: Citation) -> Memory:
    preference.refresh_from_db()
    if cite(preference, citation, f"Edited {preference.tool} to {change}.", supports=True):
        standing.strengthen(preference)
    return preference


def _contradict(preference: Memory, change: Change, citation: Citation) -> Memory:
    preference.refresh_from_db()
    if cite(preference, citation, f"Edited {preference.tool} not to {change}.", supports=False):
        standing.weaken(preference)
    return preference
