"""What kind of thing a value is, by its look and by the name that it stands under."""

import re
from functools import lru_cache
from typing import Any

from approvals.analysis.tables import listed
from approvals.sources.source import Shape
from literals.dates import WEEKDAYS
from literals.forms import AMOUNT, DAY, EMAIL, IN_GROUPS, IS_CJK, MOMENT, PHONE, URL, form_of, shifted
from literals.json_values import WORD

CODE = re.compile(r"#?[A-Za-z0-9][\w.:/#+-]*", re.ASCII)
PATH = re.compile(r"(?:~|\.{0,2}|[A-Za-z]:)[/\\].*|[\w.@-]+(?:/[\w.@-]+)*/?(?:/[\w.-]*|\.[A-Za-z]\w{0,7})")
HOST = re.compile(
    r"(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}(?::[0-9]+)?(?:/\S*)?|[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?::[0-9]+)?"
)
MEASURE = re.compile(
    r"[0-9][0-9.:x-]* ?[a-z]{1,6}|v?[0-9]+(?:\.[0-9]+){2,}|[0-9]{1,2}(?::[0-9]{2}){1,2}|[0-9]{4}-q?[0-9]{1,2}"
)
PREFIXED_ID = re.compile(r"[a-z]{1,8}_(?=.*[A-Z])(?=.*[0-9])[A-Za-z0-9]{12,}")  # random, so it may have few digits
QUANTITY = "="  # before the form of a count or an amount in a result, so that it is not taken for an id
LONGEST_NAME = 80
LONGEST_ID = 300
MOST_WORDS = 6


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in WORD.findall(name[-100:])) or (name[-100:],)


def is_named(name: str, kind: str) -> bool:
    """Whether the last word of an argument's or a field's name is listed in `sources.yaml` as this kind."""
    last, known = _words(name)[-1], listed("sources", kind)
    return last in known or last.removesuffix("s") in known


def has_word(name: str, kind: str) -> bool:
    known = listed("sources", kind)
    return any(word in known or word.removesuffix("s") in known for word in _words(name))


def shape_of(value: Any, name: str = "") -> Shape:
    if value is None or isinstance(value, bool):
        return Shape.WORD
    text = str(value).strip()
    has_spaces = len(text.split(maxsplit=1)) > 1
    if URL.match(text) and not has_spaces:
        return Shape.ADDRESS
    if len(text) > (LONGEST_NAME if has_spaces else LONGEST_ID):
        return Shape.PROSE
    lower = text.lower()
    if AMOUNT.fullmatch(lower):
        return Shape.ID if _numbers_a_thing(value, text, name) else Shape.NUMBER
    if MOMENT.fullmatch(lower) or (DAY.fullmatch(lower) and lower not in WEEKDAYS):
        return Shape.DATE
    if EMAIL.fullmatch(text) or PHONE.fullmatch(text):
        return Shape.ADDRESS
    if HOST.fullmatch(lower) and (is_named(name, "hosts") or lower[-1].isdigit()):
        return Shape.ADDRESS
    is_a_name = is_named(name, "ids") or (is_named(name, "parties") and "/" not in text)
    if text and not is_a_name and (PATH.fullmatch(text) or is_named(name, "paths")):
        return Shape.PATH
    if IN_GROUPS.fullmatch(lower) or (CODE.fullmatch(text) and (is_named(name, "ids") or _looks_like_an_id(text))):
        return Shape.ID
    return Shape.PROSE if is_sentence(text) else Shape.WORD


def is_sentence(text: str) -> bool:
    if IS_CJK.search(text):
        return len(text) > 20 or bool(re.search("[，。！？；]", text))
    return len(text.split(maxsplit=MOST_WORDS)) > MOST_WORDS or "\n" in text


def is_target(shape: Shape, name: str) -> bool:
    """Whether a value under this name says what a call acts on, or who gets something."""
    if shape == Shape.WORD:
        return is_named(name, "parties") or (is_named(name, "names") and has_word(name, "parties"))
    return shape in (Shape.ID, Shape.ADDRESS, Shape.PATH) and not (
        is_named(name, "prose") or has_word(name, "made_up") or is_named(name, "settings")
    )


def forms_of(value: Any, name: str) -> list[str]:
    """The forms under which a whole value is known. A count of cents is also the amount that it comes to."""
    form = form_of(value)
    return [form, shifted(form, -2)] if form.isdecimal() and form.isascii() and has_word(name, "cents") else [form]


def _numbers_a_thing(value: Any, text: str, name: str) -> bool:
    if not (text.isascii() and text.removeprefix("#").isdecimal()) or has_word(name, "quantities"):
        return False
    is_written_as_an_id = isinstance(value, str) and (
        text[0] == "#" or len(text) > 6 or (text[0] == "0" and len(text) > 5)
    )
    return is_named(name, "ids") or is_named(name, "records") or is_written_as_an_id


def _looks_like_an_id(text: str) -> bool:
    is_numbered = sum(map(str.isdigit, text)) > 2 or re.fullmatch(r"#?[A-Za-z]{1,8}[-_#][0-9]+", text)
    return bool(is_numbered or PREFIXED_ID.fullmatch(text)) and not MEASURE.fullmatch(text.lower())
