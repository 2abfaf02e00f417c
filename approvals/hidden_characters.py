"""Characters that draw nothing, or that reorder their neighbours, and so could hide part of a call."""

import re

_EMOJI = "\u2190-\u2bff\U0001f000-\U0001faff"
HIDDEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b\u200c\u200e\u200f"
    "\u2028-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0e\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
    f"|\r(?!\n)|(?<![{_EMOJI}])\ufe0f|\u200d(?![{_EMOJI}])"
)


def spelled_out(text: str) -> str:
    return HIDDEN.sub(lambda found: f"[U+{ord(found[0]):04X}]", text)
