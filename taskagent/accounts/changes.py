"""Changes to accounts take turns, so that each is judged by what the last one left."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import transaction

from taskagent.accounts.models import Account


@contextmanager
def in_turn() -> Iterator[None]:
    """A transaction that holds the oldest account's row, which is never deleted."""
    with transaction.atomic():
        Account.objects.select_for_update(no_key=True).order_by("pk").first()
        yield


@contextmanager
def change_by(by: Account, require: Callable[[Account], None]) -> Iterator[None]:
    """Checks the permission that `by` has now, not the one they had when their request began."""
    with in_turn():
        by.refresh_from_db()
        require(by)
        yield
