"""How much a caller may ask of this process. The counts are kept in memory, so they cost no query."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from ninja.errors import HttpError

BURST_SECONDS = 10


class Rates:
    """A bucket for each token, which holds ten seconds' worth of requests."""

    def __init__(self) -> None:
        self.full_at: dict[str, float] = {}
        self.lock = threading.Lock()

    def spend(self, token: str) -> None:
        with self.lock:
            now = time.monotonic()
            owed = max(self.full_at.get(token, now) - now, 0) + 1 / settings.API_RATE
            if owed > BURST_SECONDS:
                raise HttpError(429, f"This token is over its limit of {settings.API_RATE} requests a second.")
            self.full_at[token] = now + owed


class Waiters:
    """The long polls in progress. Each holds a socket and a thread."""

    def __init__(self) -> None:
        self.count = 0
        self.lock = threading.Lock()

    @contextmanager
    def place(self) -> Iterator[bool]:
        """Gives whether there is room to wait."""
        with self.lock:
            self.count += 1
            has_room = self.count <= settings.API_WAITERS
        try:
            yield has_room
        finally:
            with self.lock:
                self.count -= 1


rates = Rates()
waiters = Waiters()
