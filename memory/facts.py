"""Facts that are checked before acting."""

from datetime import datetime
from fnmatch import fnmatchcase

from memory.models import Memory
from memory.scope import Scope
from memory.windows import Window


def closed_until(tool: str, scope: Scope, now: datetime) -> tuple[datetime, Memory] | None:
    """If a fact says that the tool is not to be called now: until when, and that fact."""
    facts = [fact for fact in scope.active().filter(window__isnull=False).order_by() if fnmatchcase(tool, fact.tool)]
    closed = [(until, fact) for fact in facts if (until := Window.from_json(fact.window).closes_at(now))]
    return max(closed, key=lambda pair: pair[0], default=None)
