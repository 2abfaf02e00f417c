"""For work that only one thread of one process may do at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from zlib import crc32

from django.conf import settings
from django.db import connection
from filelock import FileLock, Timeout


def turn(name: str, *, wait: bool, key: int | None = None) -> AbstractContextManager[bool]:
    """Gives whether it is ours. It holds across processes, needs no transaction, and ends with its process."""
    if connection.vendor == "postgresql":
        return _advisory_lock(key or crc32(name.encode()), wait)
    return _file_lock(name, wait)


@contextmanager
def _file_lock(name: str, wait: bool) -> Iterator[bool]:
    lock = FileLock(settings.HOME / f"{name}.lock", blocking=wait)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def _advisory_lock(key: int, wait: bool) -> Iterator[bool]:
    with connection.cursor() as cursor:
        query = "SELECT true FROM pg_advisory_lock(%s)" if wait else "SELECT pg_try_advisory_lock(%s)"
        cursor.execute(query, [key])
        [is_ours] = cursor.fetchone()
        try:
            yield is_ours
        finally:
            if is_ours:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [key])
