"""Lessons: what went wrong, and once it is known, what fixed it. A tool's or a person's words stay a quotation."""

import re
from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.text import Truncator

from memory import standing
from memory.changes import MASK, PLACEHOLDER
from memory.evidence import Citation, cite, is_spent
from memory.keys import digest
from memory.models import Memory
from memory.scope import Scope

LIFETIME = timedelta(days=90)  # from its last occurrence, unless an accepted run has confirmed its fix
MAX_QUOTE = 400
# Names in quotes, and words that hold a digit, an address or a file's ending. Three digits alone are a status code.
PARTICULARS = re.compile(
    r"""(?<!\w)'[^'\s]*'|"[^"\s]*"(?!:)|“[^”\s]*”"""
    r"""|(?<![\w.@/-])(?!\d{3}(?![\w.,/-]))[\w.@/-]*(?:[\d@/]|\.\w{2,4}\b)[\w.@/-]*""",
    re.ASCII,
)


def learn_from_failure(scope: Scope, tool: str, error: str, goal: str, citation: Citation) -> Memory | None:
    """None if there was nothing new in it."""
    text = f"{tool} failed, and said: {quoted(error)}"
    return _learn(scope, _failure_key(tool, error), citation, tool=tool, text=text, cue=goal, detail={"failure": text})


def learn_from_objection(
    scope: Scope, tool: str, what: str, reason: str, goal: str, citation: Citation
) -> Memory | None:
    """`what` says what a person did, such as rejecting a call. Without a tool, it is about a whole result."""
    key = digest("objection", tool, reason.casefold().split())
    return _learn(scope, key, citation, tool=tool, text=f"{what}, and said: {quoted(reason)}", cue=goal)


@transaction.atomic
def learn_fix(lesson: Memory, fix: str, citation: Citation) -> bool:
    """The first fix stands, since later runs were told of it. Says whether this one was news."""
    standing.lock(lesson)
    if lesson.status == Memory.Status.RETIRED or "fix" in lesson.detail or "failure" not in lesson.detail:
        return False
    cite(lesson, citation, f"It then worked: {fix}", supports=True)
    text = f"{lesson.detail['failure']} What fixed it: {fix}"
    standing.reword(lesson, text, detail=lesson.detail | {"fix": fix})
    return True


def confirm_fix(lesson: Memory) -> None:
    """A later success can be a coincidence. Once its run is accepted, the lesson no longer ages."""
    Memory.objects.filter(pk=lesson.pk, is_curated=False).update(valid_until=None)


@transaction.atomic
def doubt(lesson: Memory, citation: Citation) -> bool:
    """The tool worked, with nothing done about the lesson. A passing failure must not become lasting avoidance."""
    standing.lock(lesson)
    is_open = lesson.status == Memory.Status.ACTIVE and "fix" not in lesson.detail and not lesson.pinned
    if is_open and "failure" in lesson.detail and cite(lesson, citation, f"{lesson.tool} worked.", supports=False):
        standing.weaken(lesson)
        return True
    return False


def for_failure(scope: Scope, tool: str, error: str, limit: int = 3) -> list[Memory]:
    """The lesson of this very failure, then the tool's others that know a fix."""
    key, lessons = _failure_key(tool, error), scope.active().filter(kind=Memory.Kind.LESSON, tool=tool)
    return [*lessons.filter(key=key), *lessons.filter(detail__has_key="fix").exclude(key=key)[:limit]][:limit]


def quoted(words: str) -> str:
    words = PLACEHOLDER.sub(MASK, words[:2000])
    return f"“{Truncator(' '.join(words.split())).chars(MAX_QUOTE).replace('”', chr(34))}”"


def _failure_key(tool: str, error: str) -> str:
    """The same failure with another file, number or address is the same lesson."""
    return digest("failure", tool, PARTICULARS.sub("_", error[:1000]).casefold().split())


@transaction.atomic
def _learn(scope: Scope, key: str, citation: Citation, *, cue: str, **fields: object) -> Memory | None:
    if is_spent(key, citation):
        return None
    defaults = {"kind": Memory.Kind.LESSON, "cue": cue[:500], "valid_until": timezone.now() + LIFETIME, **fields}
    lesson, is_new = scope.own().get_or_create(
        key=key, owner_id=scope.owner_id, task_type=scope.task_type, defaults=defaults
    )
    standing.lock(lesson)
    if not cite(lesson, citation, str(fields["text"]), supports=True):
        return None
    if lesson.valid_until and not lesson.is_curated:
        lesson.valid_until = timezone.now() + LIFETIME
    # Once is enough to learn it, but one that a person has retired needs as much new evidence as a preference.
    (standing.strengthen if lesson.is_curated and not is_new else standing.make_active)(lesson)
    return lesson
