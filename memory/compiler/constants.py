"""Explaining a value as one that never changes, which takes less evidence the plainer it is."""

import re
from typing import Any

from memory.compiler.scene import Scene
from memory.compiler.shapes import is_plain, occurrences
from memory.skills.dates import ISO
from memory.skills.rows import is_number

PROSE = 4  # words of its own that make a text more than a label


def looks_made_up(value: Any, scene: Scene, is_read: bool) -> bool:
    """Whether a constant may be something that was worked out, looked up or written for this one task."""
    if is_read:
        return isinstance(value, str) and bool(re.search(f"{ISO}|@", value))
    if not isinstance(value, str):
        return is_number(value) and value not in (0, 1)
    own = [
        word for word in re.findall(r"[a-z]+|[^\W\x00-\x7f]{1,2}", value.lower()) if word not in scene.request.lower()
    ]
    is_particular = re.search("[0-9@]", value) and value not in scene.request
    texts = (leaf for _, leaf in scene.found() if isinstance(leaf, str) and leaf != value)
    is_read_out = not occurrences(value, scene.request) and any(occurrences(value, one) for one in texts)
    return bool(is_particular) or is_read_out or (len(own) >= PROSE and not is_plain(value))
