"""Text as the terms that recall compares."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from memory.languages import ENGLISH, Guess, fold, script, stem

MAX_TERM = 64
# Quotes, names and numbers say which case a goal is about, and little about what kind of work it is.
PARTICULAR = 0.3
PAIR = 0.3

UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
# Accents, vowel points and the vowel signs of Indian scripts, which \w leaves out.
MARKS = "".join(chr(code) for code in range(0x300, 0xE00) if unicodedata.category(chr(code)).startswith("M"))
LETTER = rf"(?:[^\W{UNSPACED}][{MARKS}]*)"
TOKEN = re.compile(rf"(?P<unspaced>[{UNSPACED}]+)|(?P<word>{LETTER}+(?:[.@']{LETTER}+)*)|(?P<stop>[.!?:。।\n])")
WORD = re.compile(r"[^\d_.@']+")
QUOTE = re.compile(r"""((?<!\w)'[^'\n]{1,200}'(?!\w)|"[^"\n]{1,200}"|“[^”\n]{1,200}”|「[^」\n]{1,200}」)""")
CONTRACTION = re.compile(r"'(s|d|m|t|ll|re|ve)$")
# Arabic joins "and" to the article, where Snowball does not look for it.
ELISION = re.compile(r"^([cdjlmnst]|\w*qu|un|quest|(a|da|de|ne|su|que)ll)'(?=\w\w)|^و(?=ال\w{3})", re.IGNORECASE)
DOMAIN = re.compile(r"(?<=[.@])(?=((?:[^.@]+\.)+[a-z]{2,})$)")
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200c\u200d\u2060"))
CHINESE = "一下 一个 这个 那个 我们 你们 他们 帮我 请帮 可以 需要 什么 的 了 请 和 是 在"
STOP_WORDS = frozenset(f"{ENGLISH} {CHINESE}".split())

Weighted = list[tuple[str, float]]


def terms(text: str) -> dict[str, float]:
    """Each term, and how much it counts. Filler words count only in pairs, where they show how a request is built."""
    words = _words(text)
    filler = STOP_WORDS.union(*(guess.filler for guess, _ in _guesses(text)))
    plain = [_term(word) for word, weight in words if weight == 1 and script(word) == "LATIN"]
    pairs = [(f"{first} {second}", PAIR) for first, second in pairwise(plain)]
    return _heaviest([(_term(word), weight) for word, weight in words if word not in filler] + pairs)


def stems(text: str) -> dict[str, float]:
    """Further terms for a text that may not be English. They are marked, so that they match no English word."""
    found: Weighted = []
    for guess, words in _guesses(text):
        for word, weight in words:
            if word in guess.filler or word in STOP_WORDS:
                continue
            # Among many stemmers, one will cut any word down to something that others share.
            shortest = min(len(word), 4 if len(guess.languages) > 5 else 3)
            forms = {stem(form, language) for language in guess.languages for form in {word, fold(word)}}
            forms = {form for form in forms if len(form) >= shortest}
            found += [(f"~{form}", weight / math.sqrt(len(forms))) for form in forms]
    return _heaviest(found)


def parent_domains(term: str) -> list[str]:
    """example.org, for billing.example.org and for ann@example.org."""
    return DOMAIN.findall(term)


def is_telling(term: str) -> bool:
    """Whether sharing this term alone relates two texts. Pairs and numbers only help to rank."""
    return " " not in term and any(map(str.isalpha, term))


def _heaviest(found: Weighted) -> dict[str, float]:
    return {term[:MAX_TERM]: weight for term, weight in sorted(found, key=lambda item: item[1]) if term}


def _guesses(text: str) -> Iterator[tuple[Guess, Weighted]]:
    """For each line, since a lesson is in English and its cue is not, and for each script in it."""
    for line in text.splitlines():
        by_script = defaultdict(list)
        for word, weight in _words(line):
            if WORD.fullmatch(word) and len(word) <= MAX_TERM:
                by_script[script(word)].append((word, weight))
        yield from ((Guess([word for word, _ in words], name), words) for name, words in by_script.items())


def _words(text: str) -> Weighted:
    parts = QUOTE.split(unicodedata.normalize("NFKC", text).translate(INVISIBLE))
    return [
        (word, PARTICULAR if position % 2 or is_name or not WORD.fullmatch(word) else 1)
        for position, part in enumerate(parts)
        for word, is_name in _tokens(part.replace("’", "'"))
    ]


def _tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Lower-case words, and whether each looks like a name. Chinese has no spaces, so it is read in pairs."""
    opens_sentence = True
    for match in TOKEN.finditer(text):
        if run := match["unspaced"]:
            yield from ((run[start : start + 2], False) for start in range(max(len(run) - 1, 1)))
        elif word := match["word"]:
            word = ELISION.sub("", CONTRACTION.sub("", word)).replace("İ", "I")
            yield word.casefold(), word.istitle() and not opens_sentence
            if "_" in word:
                yield from ((part.casefold(), True) for part in word.split("_") if part)
            if word.find("'") > 2:  # Turkish joins a name's endings so
                yield word.partition("'")[0].casefold(), True
        opens_sentence = match["stop"] is not None


def _term(word: str) -> str:
    word = fold(word)[:MAX_TERM]
    return stem(word, "english") if word.isascii() and word.isalpha() else word
