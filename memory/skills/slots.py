"""Words with {slots} in them, as a regular expression."""

import re
from collections.abc import Callable
from itertools import pairwise

from memory.skills.sentences import folded

SLOT = re.compile(r"\{ ?(\w+) ?\}")
TOKEN = re.compile(r"(\s*)(\{ ?\w+ ?\}|[A-Za-z0-9]+|[.!?]+(?=\s)|\S)")


def as_regex(template: str, slot: Callable[[str], str]) -> str:
    """`slot` gives the expression for a slot's name."""
    tokens = pairwise([("", ""), *TOKEN.findall(folded(template))])
    return "".join(_gap(previous, space, token) + _token(token, slot) for (_, previous), (space, token) in tokens)


def _token(token: str, slot: Callable[[str], str]) -> str:
    if found := SLOT.fullmatch(token):
        return slot(found[1])
    return "[.!?]+" if token[0] in ".!?" else "['’]" if token in "'’" else re.escape(token)


def _gap(previous: str, space: str, token: str) -> str:
    """Words that the template keeps apart stay apart. Around punctuation and Chinese, a space is optional."""
    if not previous:
        return ""
    both_words = all(re.match(r"[A-Za-z0-9{]", one) for one in (previous, token))
    return r"\s+" if space and both_words else r"\s*"
