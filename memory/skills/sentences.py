"""A goal's sentences, without the courtesies that change nothing about what is asked."""

import re
import unicodedata
from functools import lru_cache

QUOTED = r""""[^"]{1,1000}"|'(?:[^']|(?<=\w)'(?=\w)){1,1000}'|“[^”]{1,1000}”|‘[^’]{1,1000}’|「[^」]{1,1000}」"""
OBJECT = r"\{(?:[^{}]|\{[^{}]{0,500}\}){0,1000}\}"
PUNCTUATION = " \t\r\n.!?,;:。！？，；："
_END = re.compile(rf"(?<![A-Za-z0-9])(?:{QUOTED})|{OBJECT}|(?P<end>[.!?;]+\s+|[。！？；]+\s*|\s*\n\s*)")
_ASKING = r"(?:can|could|would|will) you|i (?:need|want|would like)(?: you)? to|i['’]d like(?: you)? to"
_OPENING = re.compile(rf"(?:(?:{_ASKING}|please|kindly|hi,|hello,),?\s+|请(?!求|假|示))+", re.IGNORECASE)
_CLOSING = re.compile(r",?\s+please(?=[.!?\s]*$)", re.IGNORECASE)
_NOTHING = re.compile(r"(?:do|handle) (?:that|this|it)(?: for \w\w)?|thanks|thank you|hi|hello|谢谢", re.IGNORECASE)


@lru_cache(maxsize=8192)
def sentences(goal: str) -> tuple[str, ...]:
    """Each keeps the punctuation and space that follow it. Quoted text is never split or changed."""
    goal = unicodedata.normalize("NFC", goal).strip()
    ends = [found.end() for found in _END.finditer(goal) if found["end"]]
    pieces = (_without_courtesy(goal[start:end]) for start, end in zip([0, *ends], [*ends, None], strict=True))
    return tuple(piece for piece in pieces if (words := piece.strip(PUNCTUATION)) and not _NOTHING.fullmatch(words))


def joined(pieces: tuple[str, ...]) -> str:
    return "".join(pieces).rstrip(PUNCTUATION)


def folded(text: str) -> str:
    """Full-width and other variant characters in their usual form, each at its own position."""
    if text.isascii():
        return text
    return "".join(usual if len(usual := unicodedata.normalize("NFKC", one)) == 1 else one for one in text)


def _without_courtesy(sentence: str) -> str:
    opening = _OPENING.match(sentence)
    return _CLOSING.sub("", sentence[opening.end() :] if opening else sentence)
