"""Finds a text file's encoding."""

import codecs
import re
from contextlib import suppress

SAMPLE = 100_000
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
INSIDE_A_WORD = re.compile(r"(?<=[A-Za-z])[^\0-\x7f](?![^\0-\x7f])|(?<![^\0-\x7f])[^\0-\x7f](?=[A-Za-z])")


def decode(content: bytes, encoding: str | None = None) -> tuple[str, str] | None:
    """The text and its encoding, or None for a file that is not text."""
    for candidate in [encoding] if encoding else _candidates(content):
        with suppress(UnicodeError):
            text = content.decode(candidate)
            return None if "\0" in text else (text.lstrip("\ufeff"), candidate)
    return None


def _candidates(content: bytes) -> list[str]:
    if marked := [encoding for mark, encoding in MARKS.items() if content.startswith(mark)]:
        return marked[:1]
    sample = content[:SAMPLE]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 8 + 4 * min(even, odd) and (b"\n\0" in sample or b"\0\n" in sample):
        return ["utf-16-le" if odd > even else "utf-16-be"]
    return ["utf-8", "gb18030", "cp1252"] if _is_chinese(content) else ["utf-8", "cp1252", "gb18030"]


def _is_chinese(content: bytes) -> bool:
    """Accented Western text often decodes as GBK too, but to rare characters that stand alone inside words."""
    first = re.search(rb"[\x80-\xff]", content)
    start = max(first.start() - 1, 0) if first else len(content)
    text = content[start : start + SAMPLE].decode("gb18030", "replace")
    apart = INSIDE_A_WORD.sub("", text)
    common = (len(apart.encode("gb2312", "ignore")) - len(apart.encode("ascii", "ignore"))) // 2
    return common * 2 >= len(text) - len(text.encode("ascii", "ignore"))
