"""Facts that are checked before acting."""

from datetime import datetime

from memory.models import Memory
from memory.scope import Scope
from memory.windows import Window


def closed_now(scope: Scope, now: datetime) -> list[tuple[datetime, Memory]]:
    """The facts that say that some tools are not to be called now, each with its window's end. The longest is first."""
    facts = scope.active().filter(window__isnull=False).order_by()
    closed = [(until, fact) for fact in facts if (until := Window.from_json(fact.window).closes_at(now))]
    return sorted(closed, key=lambda pair: pair[0], reverse=True)
