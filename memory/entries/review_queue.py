"""The review queue: the memories that an admin should look at."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import combinations
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from memory.entries.curation import KEPT_BESIDE
from memory.entries.scope import Scope
from memory.models import Evidence, Memory
from memory.models.memory import OWNER_OR_EVERYONE
from memory.words import similarity

UNUSED_FOR = timedelta(days=90)
MAX_COMPARED = 300
MAX_PAIRS = 50
NEARLY_THE_SAME = 0.8

Pair = tuple[Memory, Memory]


def candidates() -> QuerySet[Memory]:
    """The candidates with no active rival, strongest first. The others are listed by `rivals`."""
    return _candidates().filter(rival=None).order_by("-strength", "-id")


def taught_for_others() -> QuerySet[Memory]:
    """The active preferences that one person asked for in another's tasks, and that no admin has looked at."""
    taught = _listed().filter(status=Memory.Status.ACTIVE, reviewed_at=None).exclude(taught_by=None)
    return taught.exclude(taught_by=F("owner"))


def disputed() -> QuerySet[Memory]:
    complaint = Evidence.objects.filter(memory=OuterRef("pk"), supports=False).order_by("-id").values("quote")[:1]
    return _listed().filter(is_disputed=True).exclude(status=Memory.Status.RETIRED).annotate(complaint=complaint)


def rivals() -> list[Pair]:
    """Pairs of an active memory and a candidate that would take its place."""
    challengers = list(_candidates().exclude(rival=None)[:MAX_PAIRS])
    holders = _listed().in_bulk([one.rival for one in challengers])
    return [(holders[one.rival], one) for one in challengers if one.rival in holders]


def lookalikes() -> list[Pair]:
    """Active memories that are nearly the same, the older of each pair first. Only the latest are compared."""
    latest = list(_listed().filter(status=Memory.Status.ACTIVE, topic="").order_by("-updated_at")[:MAX_COMPARED])
    kept = set(Evidence.objects.filter(memory__in=latest, quote__startswith=KEPT_BESIDE).values_list("memory", "quote"))
    pairs: list[Pair] = []
    for older, newer in _comparable(latest):
        if (
            similarity(older.text, newer.text) >= NEARLY_THE_SAME
            and (newer.pk, f"{KEPT_BESIDE}{older.pk}.") not in kept
        ):
            pairs.append((older, newer))
        if len(pairs) == MAX_PAIRS:
            break
    return pairs


def stale(used_lately: Q) -> QuerySet[Memory]:
    """Active memories that have expired, or long gone unused and unreviewed. Only the caller knows of use."""
    now = timezone.now()
    since = now - UNUSED_FOR
    cited = Exists(Evidence.objects.filter(memory=OuterRef("pk"), created_at__gte=since))
    # Pins and windows work without being recalled.
    idle = Q(created_at__lt=since, pinned=False, window__isnull=True) & ~Q(reviewed_at__gte=since)
    unused = idle & ~Q(valid_from__gte=since) & ~cited & ~used_lately
    return _listed().filter(Q(valid_until__lte=now) | unused, status=Memory.Status.ACTIVE, is_disputed=False)


def _listed() -> QuerySet[Memory]:
    return Memory.objects.select_related("owner", "taught_by")


def _candidates() -> QuerySet[Any]:
    """The undisputed candidates, each with the id of its active rival, if it has one."""
    active = Memory.objects.alias(whose=OWNER_OR_EVERYONE).filter(status=Memory.Status.ACTIVE).exclude(topic="")
    rival = active.filter(topic=OuterRef("topic"), task_type=OuterRef("task_type"), whose=OuterRef("whose"))
    waiting = _listed().filter(status=Memory.Status.CANDIDATE, is_disputed=False).annotate(whose=OWNER_OR_EVERYONE)
    return waiting.annotate(rival=Subquery(rival.order_by().values("pk")[:1]))


def _comparable(memories: list[Memory]) -> Iterator[Pair]:
    """Every pair of one kind in one scope. A merge across scopes would take a memory from someone."""
    groups = defaultdict(list)
    for memory in sorted(memories, key=lambda memory: memory.pk):
        groups[memory.kind, Scope.of(memory)].append(memory)
    for group in groups.values():
        yield from combinations(group, 2)
