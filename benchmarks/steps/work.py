"""The work that every runtime does. In one step, a model asks for the next page and a tool returns it."""

import base64
import hashlib
from collections.abc import Callable

RESULT_LENGTH = 1000

Run = Callable[[int], int]  # does one task of so many steps, and says how many results it got


def next_page(last: int, steps: int) -> int | None:
    return last + 1 if last < steps else None


def fetch_page(number: int) -> str:
    """Each page differs, and hardly compresses."""
    letters = base64.b32encode(hashlib.shake_128(str(number).encode()).digest(RESULT_LENGTH)).decode().lower()
    return letters.replace("2", " ").replace("3", " ")[:RESULT_LENGTH]
