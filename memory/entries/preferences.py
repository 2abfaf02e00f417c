"""Preferences: learned from what people change or say at the gate, and filled into the calls of skills.

One that a model has drawn from a person's comment reaches prompts, and fills no call.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from memory.changes import MASK, UNQUOTABLE, Change, changes, has_figures, is_one_off, is_stated
from memory.digests import change_key, digest, text_key, topic_key
from memory.entries import lifecycle
from memory.entries.lifecycle import Citation, cite, is_cited, is_spent
from memory.entries.scope import Scope
from memory.models import Memory
from memory.words import is_meaningful, terms

MAX_CANDIDATES = 100

Args = Mapping[str, Any]
MAX_STATED = 3
MAX_STATED_TEXT = 200
MAX_KNOWN = 40
MAX_REPLY = 5000
VERDICTS = re.compile(
    r"\b(?:ok(?:ay)?|yes|yep|no|nope|sure|fine|good|great|nice|perfect|looks?|lgtm|correct|right|wrong|approved?"
    r"|rejected|accepted|confirmed|checked|go ahead|well done|done|thanks?|thx|cheers)\b"
    r"|好的|很好|不错|谢谢|同意|批准|通过|没问题|不行|不对",
    re.IGNORECASE,
)
VALUE = re.compile(r"\b(?:\w*\d\w*|\w+(?:[@./:_]+\w+)+)", re.ASCII)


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
    """Weakens each candidate that an approved call goes against, unless the goal asked for that value."""
    candidates = scope.own().filter(kind=Memory.Kind.PREFERENCE, status=Memory.Status.CANDIDATE, tool=tool)
    touched = []
    for candidate in candidates.filter(strength__gt=0).exclude(topic="").order_by("topic", "id")[:MAX_CANDIDATES]:
        change = Change.from_json(candidate.detail)
        if change.is_in(args) or is_stated(change.found_in(args), goal) or is_cited(citation, [candidate]):
            continue
        lifecycle.lock(candidate)
        if candidate.status == Memory.Status.CANDIDATE:
            touched.append(_contradict(candidate, citation, f"Approved {tool}, and did not {change}."))
    return touched


def fill(
    preferences: Sequence[Memory], tool: str, args: Args, fixed: Collection[str], goal: str = ""
) -> tuple[dict[str, Any], list[Memory]]:
    """The arguments with these preferences applied to all but the fixed ones, and the preferences that mattered.

    One that rests on a single correction also leaves a value that the goal states, as in a trigger's own words.
    """
    filled, used = dict(args), []
    for preference in preferences:
        if preference.tool != tool or not preference.detail:
            continue
        change = Change.from_json(preference.detail)
        if preference.taught_by_id and is_stated(change.dropped_from(args), goal):
            continue
        if change.path[0] not in fixed and (changed := change.apply(filled)) != filled:
            filled = changed
            used.append(preference)
    return filled, used


def in_force(scope: Scope) -> list[Memory]:
    """The active preferences, those of the narrowest scope first. Of several on one topic, only the narrowest."""
    outwards = scope.outwards()
    active = scope.active().filter(kind=Memory.Kind.PREFERENCE)
    by_topic: dict[str | int, Memory] = {}
    for preference in sorted(active, key=lambda memory: (outwards.index(Scope.of(memory)), memory.pk)):
        by_topic.setdefault(preference.topic or preference.pk, preference)
    return list(by_topic.values())


@dataclass(frozen=True)
class StatedPreference:
    text: str
    quote: str  # the person's own words
    same_as: Memory | None
    contradicts: Memory | None


def known_preferences(scope: Scope) -> list[Memory]:
    """The preferences that a comment may repeat, with retired ones so that other words do not revive them."""
    preferences = (scope.own() | scope.active()).filter(kind=Memory.Kind.PREFERENCE)
    return list(preferences.order_by("status", "-updated_at")[:MAX_KNOWN])


def may_be_stated_in(comment: str) -> bool:
    """Whether a comment has more than a verdict and thanks. A preference must share a word that matters with it."""
    return any(map(is_meaningful, terms(VERDICTS.sub(" ", comment[:MAX_REPLY]))))


def read_stated(reply: str, comment: str, shown: Sequence[Memory]) -> list[StatedPreference]:
    """The preferences in a model's reply that the comment really states."""
    try:
        items = json.loads(reply[reply.index("[") : reply.rindex("]") + 1][:MAX_REPLY])
    except (ValueError, RecursionError):
        return []
    by_id: dict[int | None, Memory | None] = {None: None, **{memory.pk: memory for memory in shown}}
    return [stated for item in items[:MAX_STATED] if (stated := _stated(item, comment, by_id))]


@transaction.atomic
def learn_from_comment(scope: Scope, stated: StatedPreference, citation: Citation) -> list[Memory]:
    """Returns the preferences that gained evidence. A task counts once, even if it both edits and comments."""
    cited = [(stated.same_as or _propose_stated(scope, stated, citation), True), (stated.contradicts, False)]
    return [
        memory
        for named, supports in cited
        if (memory := _merged_into(named) if supports else named)
        and _count(scope, memory, citation, f"Said: “{stated.quote}”", supports=supports)
    ]


def _learn_topic(edit: Edit, topic: str, change: Change | None) -> list[Memory]:
    """Learns from an edit of one topic. `change` is None if the new value is absent, or unfit for a preference."""
    widened = _widened(edit.scope, topic)
    if widened and change is None and (old := Change.from_json(widened.detail)).found_in(edit.after) is None:
        change = Change("unset", old.path, None) if old.is_in(edit.before) else None
    is_known = widened is not None and _suits(widened, edit.after)
    # Created before locking, so that callers who meet on a new topic have a row to queue on.
    proposed = _propose(edit, topic, change) if change and not is_known else None
    rivals = lifecycle.lock_topic(edit.scope, topic)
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
        lifecycle.strengthen(preference)
    return preference


def _count_anew_if_case_bound(preference: Memory, before: Args) -> None:
    """Starts the count again for a figure that replaced another one than last time: it recurs by chance."""
    change = Change.from_json(preference.detail)
    if has_figures(change) and preference.status != Memory.Status.ACTIVE:
        replaced = digest(change.found_in(before))
        if preference.detail.get("replaced", replaced) != replaced:
            preference.strength = 0
        preference.detail["replaced"] = replaced


def _contradict(preference: Memory, citation: Citation, quote: str) -> Memory:
    preference.refresh_from_db()
    if cite(preference, citation, quote, supports=False):
        lifecycle.weaken(preference)
    return preference


def _quote(preference: Memory, *, supports: bool) -> str:
    return f"Edited {preference.tool} {'to' if supports else 'not to'} {Change.from_json(preference.detail)}."


def _stated(item: Any, comment: str, by_id: dict[int | None, Memory | None]) -> StatedPreference | None:
    match item:
        case {"text": str(text), "quote": str(quote)} if _is_in_comment(text.strip(), quote.strip(), comment):
            same, other = item.get("same_as"), item.get("contradicts")
            are_known = all(isinstance(pk, int | None) and pk in by_id for pk in (same, other))
            if are_known and (same is None or same != other):
                return StatedPreference(text.strip(), quote.strip(), by_id[same], by_id[other])
    return None


def _is_in_comment(text: str, quote: str, comment: str) -> bool:
    if len(text) > MAX_STATED_TEXT or MASK in text or UNQUOTABLE.search(text) or quote not in comment:
        return False
    invents = set(VALUE.findall(text.casefold())) - set(VALUE.findall(comment.casefold()))
    return not invents and any(map(is_meaningful, terms(text).keys() & terms(quote).keys()))


def _propose_stated(scope: Scope, stated: StatedPreference, citation: Citation) -> Memory | None:
    key = text_key(Memory.Kind.PREFERENCE, stated.text)  # as if added by hand
    if is_spent(key, citation):
        return None
    where = {"key": key, "owner_id": scope.owner_id, "task_type": scope.task_type}
    widened = scope.active().filter(key=key).first()
    return widened or Memory.objects.get_or_create(**where, defaults={"kind": "preference", "text": stated.text})[0]


def _merged_into(memory: Memory | None) -> Memory | None:
    """The memory that this one was merged into, or else itself. One with a topic is superseded by rivals."""
    return memory.superseded_by if memory and not memory.topic and memory.superseded_by else memory


def _count(scope: Scope, memory: Memory, citation: Citation, quote: str, *, supports: bool) -> bool:
    lifecycle.lock(memory)
    if memory.evidence.filter(task_id=citation.task_id).exists():
        return False
    cite(memory, citation, quote, supports=supports)
    if Scope.of(memory) == scope:  # one requester neither makes nor unseats what holds for others
        (lifecycle.strengthen if supports else lifecycle.weaken)(memory)
    return True
