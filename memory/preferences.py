"""Preferences: learned from what people change at the gate, and filled into the calls of skills."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from memory import standing
from memory.changes import Change, changes
from memory.evidence import Citation, cite, is_cited, is_spent
from memory.keys import change_key, digest, topic_key
from memory.models import Memory
from memory.one_offs import has_figures, is_one_off, is_stated
from memory.scope import Scope

MAX_CANDIDATES = 100

Args = Mapping[str, Any]


@dataclass(frozen=True)
class Edit:
    scope: Scope
    tool: str
    before: Args
    after: Args
    citation: Citation


@transaction.atomic
def learn_from_edit(
    scope: Scope, tool: str, before: Args, after: Args, citation: Citation, goal: str = ""
) -> list[Memory]:
    """Returns the preferences that gained evidence, for or against: none when the event was seen before."""
    made = {topic_key(tool, change): change for change in changes(dict(before), dict(after))}
    undone = {topic_key(tool, change): change for change in changes(dict(after), dict(before))}
    edit, touched = Edit(scope, tool, before, after, citation), []
    for topic in sorted(made | undone):  # one order of locking for every caller
        if topic not in made or not is_one_off(made[topic], goal):
            touched += _learn_topic(edit, topic, made.get(topic))
    return touched


@transaction.atomic
def learn_from_approval(scope: Scope, tool: str, args: Args, citation: Citation, goal: str) -> list[Memory]:
    """Letting another value pass speaks against a candidate, unless the goal asked for that value."""
    candidates = scope.own().filter(kind=Memory.Kind.PREFERENCE, status=Memory.Status.CANDIDATE, tool=tool)
    touched = []
    for candidate in candidates.filter(strength__gt=0).exclude(topic="").order_by("topic", "id")[:MAX_CANDIDATES]:
        change = Change.from_json(candidate.detail)
        if change.is_in(args) or is_stated(change.found_in(args), goal) or is_cited(citation, [candidate]):
            continue
        standing.lock(candidate)
        if candidate.status == Memory.Status.CANDIDATE:
            touched.append(_contradict(candidate, citation, f"Approved {tool}, and did not {change}."))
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


def _learn_topic(edit: Edit, topic: str, change: Change | None) -> list[Memory]:
    """With no change, the argument was taken out or given a value that cannot be a preference."""
    widened = _widened(edit.scope, topic)
    if widened and change is None and (old := Change.from_json(widened.detail)).found_in(edit.after) is None:
        change = Change("unset", old.path, None) if old.is_in(edit.before) else None
    is_known = widened is not None and _suits(widened, edit.after)
    # Created before locking, so that callers who meet on a new topic have a row to queue on.
    proposed = _propose(edit, topic, change) if change and not is_known else None
    rivals = standing.lock_topic(edit.scope, topic)
    if is_cited(edit.citation, [*rivals, widened] if widened else rivals):
        return []
    outdone = [rival for rival in rivals if rival.strength and not _suits(rival, edit.after)]
    touched = [_support(proposed, edit)] if proposed else []
    touched += [_contradict(rival, edit.citation, _quote(rival, supports=False)) for rival in outdone]
    if widened:  # on the record, but one requester does not unseat what holds for others
        cite(widened, edit.citation, _quote(widened, supports=is_known), supports=is_known)
    return touched


def _widened(scope: Scope, topic: str) -> Memory | None:
    """What would hold on this topic if the scope had nothing of its own."""
    by_scope = {Scope.of(memory): memory for memory in scope.active().filter(topic=topic)}
    return next((by_scope[wider] for wider in scope.outwards()[1:] if wider in by_scope), None)


def _suits(preference: Memory, args: Args) -> bool:
    return Change.from_json(preference.detail).is_in(args)


def _propose(edit: Edit, topic: str, change: Change) -> Memory | None:
    key, text = change_key(edit.tool, change), f"When calling {edit.tool}, {change}."
    if is_spent(key, edit.citation):
        return None
    return Memory.objects.get_or_create(
        key=key,
        owner_id=edit.scope.owner_id,
        task_type=edit.scope.task_type,
        defaults={"kind": "preference", "text": text, "tool": edit.tool, "topic": topic, "detail": change.as_json()},
    )[0]


def _support(preference: Memory, edit: Edit) -> Memory:
    preference.refresh_from_db()
    if cite(preference, edit.citation, _quote(preference, supports=True), supports=True):
        _count_anew_if_case_bound(preference, edit.before)
        standing.strengthen(preference)
    return preference


def _count_anew_if_case_bound(preference: Memory, before: Args) -> None:
    """A setting replaces the same default each time. A figure that replaces ever other figures recurs by chance."""
    change = Change.from_json(preference.detail)
    if has_figures(change) and preference.status != Memory.Status.ACTIVE:
        replaced = digest(change.found_in(before))
        if preference.detail.get("replaced", replaced) != replaced:
            preference.strength = 0
        preference.detail["replaced"] = replaced


def _contradict(preference: Memory, citation: Citation, quote: str) -> Memory:
    preference.refresh_from_db()
    if cite(preference, citation, quote, supports=False):
        standing.weaken(preference)
    return preference


def _quote(preference: Memory, *, supports: bool) -> str:
    return f"Edited {preference.tool} {'to' if supports else 'not to'} {Change.from_json(preference.detail)}."
