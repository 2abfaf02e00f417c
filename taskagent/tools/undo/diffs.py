"""The diffs on an undo's card."""

import re
from contextlib import suppress
from difflib import unified_diff

from approvals.masking import masked
from taskagent.plain_text import decode

MAX_FILE_BYTES = 200_000
MAX_BYTES = 1_000_000  # of all the files that one card compares
MAX_LINES = 2_000  # that differ, since difflib takes quadratic time
MAX_CHARACTERS = 10_000
CONTEXT = 3
CUT = "…\n"
HUNK_START = re.compile(r"(?<=[-+])\d+")


class DiffBudget:
    """Bounds the work that the diffs of one card take."""

    def __init__(self) -> None:
        self.room = MAX_BYTES

    def takes(self, *sizes: int) -> bool:
        """Whether to compare files of these sizes. Ask before reading them."""
        if max(sizes) > MAX_FILE_BYTES or sum(sizes) > self.room:
            return False
        self.room -= sum(sizes)
        return True


def masked_diff(name: str, now: bytes, then: bytes) -> str:
    """Empty unless both are text. They are masked whole, since a few lines of a private key do not look like one."""
    texts = [_text(content) for content in (now, then)]
    if None in texts:
        return ""
    old, new = (text.splitlines(keepends=True) for text in masked(texts))
    same = next((at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other), None)
    start = max((min(len(old), len(new)) if same is None else same) - CONTEXT, 0)
    lines = unified_diff(old[start : start + MAX_LINES], new[start : start + MAX_LINES], name, name, n=CONTEXT)
    diff = "".join(_moved(line, start) if line.endswith("\n") else f"{line}\n" for line in lines)
    if len(diff) > MAX_CHARACTERS:
        return diff[:MAX_CHARACTERS] + CUT
    return diff + CUT if diff and max(len(old), len(new)) > start + MAX_LINES else diff


def _moved(line: str, by: int) -> str:
    """A hunk's heading with its line numbers counted from the top of the file. Any other line stays."""
    return HUNK_START.sub(lambda found: str(int(found[0]) + by), line) if line.startswith("@@") else line


def _text(content: bytes) -> str | None:
    if b"\0" not in content:
        with suppress(UnicodeError):
            return content.decode()
    decoded = decode(content)
    return decoded[0] if decoded else None
