"""Preferences that a model has drawn from a person's comment. They reach prompts, and fill no call."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from memory import standing
from memory.changes import MASK, UNQUOTABLE
from memory.evidence import Citation, cite, is_spent
from memory.keys import text_key
from memory.models import Memory
from memory.scope import Scope
from memory.words import is_telling, terms

MAX_WISHES = 3
MAX_TEXT = 200
MAX_KNOWN = 40
MAX_REPLY = 5000
VALUE = re.compile(r"\w*\d\w*|\w+(?:[@./:_]+\w+)+", re.ASCII)


@dataclass(frozen=True)
class Wish:
    text: str
    quote: str  # the person's own words
    same_as: Memory | None
    contradicts: Memory | None


def known(scope: Scope) -> list[Memory]:
    """What a comment may repeat. Retired entries are among them, so that other words do not start one afresh."""
    preferences = (scope.own() | scope.active()).filter(kind=Memory.Kind.PREFERENCE)
    return list(preferences.order_by("status", "-updated_at")[:MAX_KNOWN])


def read(reply: str, comment: str, shown: Sequence[Memory]) -> list[Wish]:
    """The wishes in a model's reply that the comment bears out."""
    try:
        items = json.loads(reply[reply.index("[") : reply.rindex("]") + 1][:MAX_REPLY])
    except (ValueError, RecursionError):
        return []
    by_id: dict[int | None, Memory | None] = {None: None, **{memory.pk: memory for memory in shown}}
    return [wish for item in items[:MAX_WISHES] if (wish := _wish(item, comment, by_id))]


@transaction.atomic
def learn_from_wish(scope: Scope, wish: Wish, citation: Citation) -> list[Memory]:
    """Returns the preferences that gained evidence. A task is heard once, even if it both edits and comments."""
    heard = [(wish.same_as or _propose(scope, wish, citation), True), (wish.contradicts, False)]
    return [
        memory
        for named, supports in heard
        if (memory := _standing_for(named) if supports else named)
        and _count(scope, memory, citation, f"Said: “{wish.quote}”", supports=supports)
    ]


def _wish(item: Any, comment: str, by_id: dict[int | None, Memory | None]) -> Wish | None:
    match item:
        case {"text": str(text), "quote": str(quote)} if _is_borne_out(text.strip(), quote.strip(), comment):
            same, other = item.get("same_as"), item.get("contradicts")
            are_known = all(isinstance(pk, int | None) and pk in by_id for pk in (same, other))
            if are_known and (same is None or same != other):
                return Wish(text.strip(), quote.strip(), by_id[same], by_id[other])
    return None


def _is_borne_out(text: str, quote: str, comment: str) -> bool:
    if len(text) > MAX_TEXT or MASK in text or UNQUOTABLE.search(text) or quote not in comment:
        return False
    invents = set(VALUE.findall(text.casefold())) - set(VALUE.findall(comment.casefold()))
    return not invents and any(map(is_telling, terms(text).keys() & terms(quote).keys()))


def _propose(scope: Scope, wish: Wish, citation: Citation) -> Memory | None:
    key = text_key(Memory.Kind.PREFERENCE, wish.text)  # as if added by hand
    if is_spent(key, citation):
        return None
    where = {"key": key, "owner_id": scope.owner_id, "task_type": scope.task_type}
    widened = scope.active().filter(key=key).first()
    return widened or Memory.objects.get_or_create(**where, defaults={"kind": "preference", "text": wish.text})[0]


def _standing_for(memory: Memory | None) -> Memory | None:
    """One that was merged away passes its evidence on. Only entries with a topic are superseded by a rival."""
    return memory.superseded_by if memory and not memory.topic and memory.superseded_by else memory


def _count(scope: Scope, memory: Memory, citation: Citation, quote: str, *, supports: bool) -> bool:
    standing.lock(memory)
    if memory.evidence.filter(task_id=citation.task_id).exists():
        return False
    cite(memory, citation, quote, supports=supports)
    if Scope.of(memory) == scope:  # one requester neither makes nor unseats what holds for others
        (standing.strengthen if supports else standing.weaken)(memory)
    return True
