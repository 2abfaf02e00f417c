"""Text as the terms that recall compares."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import snowballstemmer  # type: ignore[import-untyped]

MAX_TERM = 64
# Quotes, names and numbers say which case a goal is about, and little about what kind of work it is.
PARTICULAR = 0.3
PAIR = 0.3

UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
LETTER = rf"[^\W{UNSPACED}]"
TOKEN = re.compile(rf"(?P<unspaced>[{UNSPACED}]+)|(?P<word>{LETTER}+(?:[.@'’]{LETTER}+)*)|(?P<stop>[.!?:。\n])")
QUOTE = re.compile(r"""((?<!\w)'[^'\n]{1,200}'(?!\w)|"[^"\n]{1,200}"|“[^”\n]{1,200}”|「[^」\n]{1,200}」)""")
FILLER = """
    a about after all also am an and any are as at be been before being both but by can could did do does for from had
    has have he her here him his how i if in into is it its just kindly let me might my no not now of on once or our
    please shall she should so some than that the their them then there these they this those to too us very was we
    were what when where which while who why will with would you your
    一下 一个 这个 那个 我们 你们 他们 帮我 请帮 可以 需要 什么 的 了 请 和 是 在
"""
STOP_WORDS = frozenset(FILLER.split())


def terms(text: str) -> dict[str, float]:
    """Each term, and how much it counts. Filler words count only in pairs, where they show how a request is built."""
    words = list(_words(unicodedata.normalize("NFKC", text)))
    plain = [_stem(word) for word, weight in words if weight == 1 and word.isascii()]
    pairs = [(f"{first} {second}", PAIR) for first, second in pairwise(plain)]
    singles = [(_stem(word), weight) for word, weight in words if word not in STOP_WORDS]
    return {term[:MAX_TERM]: weight for term, weight in sorted(singles + pairs, key=lambda item: item[1])}


def is_telling(term: str) -> bool:
    """Whether sharing this term alone relates two texts. Pairs and numbers only help to rank."""
    return " " not in term and any(map(str.isalpha, term))


def _words(text: str) -> Iterator[tuple[str, float]]:
    for position, part in enumerate(QUOTE.split(text)):
        quoted = position % 2 == 1
        for word, is_name in _tokens(part):
            yield word, PARTICULAR if quoted or is_name or not word.isalpha() else 1


def _tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Lower-case words, and whether each looks like a name. Chinese has no spaces, so it is read in pairs."""
    opens_sentence = True
    for match in TOKEN.finditer(text):
        if run := match["unspaced"]:
            yield from ((run[start : start + 2], False) for start in range(max(len(run) - 1, 1)))
        elif word := match["word"]:
            word = re.sub(r"['’](s|d|m|t|ll|re|ve)$", "", word)
            yield word.casefold(), word.istitle() and not opens_sentence
            if "_" in word:
                yield from ((part.casefold(), True) for part in word.split("_") if part)
        opens_sentence = match["stop"] is not None


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    # A stemmer keeps state as it works, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word)) if word.isascii() and word.isalpha() else word
