"""Changes to accounts take turns, so that each is judged by what the last one left, and enter the audit log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import transaction

from approvals import audit
from taskagent.accounts.models import Account

_noted: ContextVar[list[tuple[str, str, dict[str, Any]]]] = ContextVar("noted")


@contextmanager
def in_turn(by: Account | None = None) -> Iterator[None]:
    """A transaction that holds the oldest account's row, which is never deleted. Within another turn it joins that."""
    if _noted.get(None) is not None:
        yield
        return
    outside = _noted.set([])
    try:
        with transaction.atomic():
            Account.objects.select_for_update(no_key=True).order_by("pk").first()
            yield
            for kind, subject, details in _noted.get():
                audit.append(by, kind, subject, **details)
    finally:
        _noted.reset(outside)


@contextmanager
def change_by(by: Account, require: Callable[[Account], None]) -> Iterator[None]:
    """Checks the permission that `by` has now, not the one they had when their request began."""
    with in_turn(by):
        by.refresh_from_db()
        require(by)
        yield


def note(kind: str, subject: object, /, **details: Any) -> None:
    """Keeps an entry for the audit log until the turn ends, since the log's lock must be the last one taken."""
    _noted.get().append((kind, str(subject), details))
