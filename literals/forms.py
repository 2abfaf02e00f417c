"""Gives a value one *form* however it is written, so that `$1,200.50` in a text and `1200.5` in a call are equal."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from itertools import pairwise

from literals.dates import DATE, DURATION, ISO, WEEKDAYS, read_date, read_minutes, read_time

CJK = "\u3040-\u30ff\u3400-\u9fff"
ALNUM = rf"[^\W{CJK}]"
# What a reader takes for plain characters, or does not see. A call's own values are taken as they are.
AS_READ = (
    {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F) if chr(code) not in "，："}
    | dict.fromkeys((0x2010, 0x2011), "-")
    | dict.fromkeys((0xAD, 0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF), "")
)
DOMAIN = rf"(?:{ALNUM}|-){{1,63}}+(?:\.(?:{ALNUM}|-){{1,63}}+){{0,8}}"
EMAIL = re.compile(rf"{ALNUM}(?:{ALNUM}|[.+%'-]){{0,63}}+@{DOMAIN}")
URL = re.compile(rf"(?i:[a-z][a-z0-9+]{{1,15}}://|www\.)[^\s<>\"'`|\\{CJK}\u3000-\u303f\uff00-\uffef]++")
GROUPED = r"[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?(?![0-9])"
EUROPEAN = r"(?:[0-9]{1,3}(?:\.[0-9]{3})+|[0-9]+),[0-9]{2}(?![0-9]|,[0-9])"
AMOUNT = re.compile(
    rf"(?P<sign>-?)(?:[$€£¥￥#]|usd|eur|gbp|cny|rmb)? ?"
    rf"(?P<digits>{GROUPED}|(?P<european>{EUROPEAN})|[0-9]+(?:\.[0-9]+)?)"
    r" ?(?P<unit>[%€元块万k]|万元|usd|eur|gbp|cny|rmb|st|nd|rd|th|-(?:minute|hour|day|week|month))?"
)
SCALES = {"k": 3, "万": 4, "万元": 4}  # powers of ten
TOKEN = re.compile(
    rf"{URL.pattern}|(?<![\w.+-])-?(?:{GROUPED}|{EUROPEAN})|(?:{GROUPED})|[0-9.]{{1,12}}万"
    rf"|(?:(?<!\S)[-/~.]{{1,3}})?{ALNUM}(?:{ALNUM}|[.+%@/:~-]|'(?=\w{{1,30}}@))*"
)
NUMERIC_DAY = r"[0-9]{4}[/.][0-9]{1,2}[/.][0-9]{1,2}|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{4}"
TWO_DAYS = {"day after tomorrow": 2, "day before yesterday": -2, "后天": 2, "前天": -2}
CHINESE_WEEKDAYS = {
    f"{week}{day}": WEEKDAYS[min(at, 6)] for week in ("周", "星期") for at, day in enumerate("一二三四五六日天")
}
DAY = re.compile(
    rf"(?<![a-z0-9])(?:{NUMERIC_DAY}|{DATE}|{'|'.join([*TWO_DAYS, *CHINESE_WEEKDAYS])})"
    r"(?:(?<![a-z0-9])|(?![0-9]|(?!t[0-9])[a-z]))"
)
MONTH_DOT = re.compile(r"\.(?<=[a-z]{3}\.)(?= [0-9]{1,2}\b)")  # as in "Nov. 30"
PHONE = re.compile(r"\+[0-9](?:[ ()-]{0,2}[0-9]){6,14}")
MOMENT = re.compile(rf"({ISO})(?:[t ][0-9]{{2}}:[0-9]{{2}}[0-9:.]*+ ?(?:z|utc|[+-][0-9:]{{2,5}})?)?")
CLOCK = re.compile(r"(?<![a-z0-9:.])(?:([0-9]{1,2}:[0-9]{2})(?::00)?( ?[ap]m)?|([0-9]{1,2} ?[ap]m|noon))(?![a-z0-9:])")
SPAN = re.compile(rf"(?<![a-z0-9.])(?:{DURATION})")
IN_GROUPS = re.compile(r"\b(?:[a-z]{2}[0-9]{2}|[0-9]{4})(?: (?=[a-z]{0,3}[0-9]|[a-z]{4} [0-9])[a-z0-9]{1,4}\b){2,7}")
WORD = re.compile(rf"[{CJK}]|{ALNUM}++(?:[.+@'-]{ALNUM}++)*")
IS_CJK = re.compile(f"[{CJK}]")
ENTITY = re.compile(r"&#?\w{2,8};")  # `html.unescape` alone would also read the "&copy" in a URL
PUNCTUATION = ".,:;!?)]}/+-~%*_"
LONGEST_TOKEN = 500


def form_of(value: object) -> str:
    """The form of a whole value. That of a date with a time is its day."""
    text = " ".join(str(value).lower().split())
    if not text or text.isalpha():
        return text
    if amount := AMOUNT.fullmatch(text):
        return _number(amount)
    if moment := MOMENT.fullmatch(text):
        return moment[1]
    if clock := CLOCK.fullmatch(text):
        return next(_times(clock), text)
    if URL.fullmatch(text):
        return re.sub(r"^(?:https?://)?(?:www\.)?", "", text).rstrip("/")
    if IN_GROUPS.fullmatch(text) or PHONE.fullmatch(text):
        return re.sub("[ ()-]", "", text)
    return text.strip("[]").removeprefix("#").removeprefix("mailto:").removeprefix("./").rstrip("/") or text


def is_token(form: str) -> bool:
    """Whether it is an id, an address, a number or the like, which matches only a whole token of a text."""
    return " " not in form and not IS_CJK.search(form) and bool(re.search(r"[0-9]|\w[@./]\w", form))


def tokens_in(text: str) -> Iterator[str]:
    """The forms of the ids, addresses, paths and numbers in a text. Part of an id or of a mailbox is not one."""
    text = _as_read(text)
    for token in dict.fromkeys(TOKEN.findall(text)):
        token = token.rstrip(PUNCTUATION).lstrip("_")
        if token.isalpha() or not 0 < len(token) <= LONGEST_TOKEN:
            continue
        yield form_of(token)
        if token.startswith("-"):
            yield form_of(token.lstrip("-"))
        if URL.match(token):
            yield host_of(token)
        if "/" in token or ":" in token:
            yield from (form_of(part) for part in _segments(token) if is_token(part))
    yield from map(form_of, [*IN_GROUPS.findall(text), *PHONE.findall(text)])


def times_in(text: str, today: date) -> Iterator[str]:
    """The forms of the days, times of day and lengths of time that a text may mean. A length is in minutes."""
    text = MONTH_DOT.sub("", _as_read(text))
    for words in dict.fromkeys(DAY.findall(text)):
        yield from (day.isoformat() for day in days_meant(words, today))
    for clock in CLOCK.finditer(text):
        yield from _times(clock)
    yield from (form_of(read_minutes(words)) for words in SPAN.findall(text))


def days_meant(words: str, today: date) -> list[date]:
    """Each day that these words, which name one, could mean: "Friday" and "03/04/2031" have several."""
    words, days = CHINESE_WEEKDAYS.get(words, words.lower()), []
    if words in TWO_DAYS:
        return [today + timedelta(TWO_DAYS[words])]
    if words in WEEKDAYS:
        ahead = (WEEKDAYS.index(words) - today.weekday()) % 7
        return [today + timedelta(ahead + weeks * 7) for weeks in (0, -1, 1)]
    if re.fullmatch(NUMERIC_DAY, words):
        first, second, third = map(int, re.split("[/.]", words))
        for numbers in [(first, second, third)] if first > 999 else [(third, second, first), (third, first, second)]:
            with suppress(ValueError):
                days.append(date(*numbers))
        return days
    with suppress(ValueError):
        days.append(read_date(words, today))
    return days


def words_in(text: str) -> list[str]:
    """Its words in lower case. Each Chinese character counts as one."""
    return WORD.findall(_as_read(text))


def pairs(words: list[str]) -> list[str]:
    """Each word with the next. A text that has all the pairs of a name is taken to have the name."""
    return [f"{one} {other}" for one, other in pairwise(words)]


def host_of(url: str) -> str:
    authority = re.split(r"[/?#\\]", url.lower().split("://", 1)[-1], maxsplit=1)[0]
    return re.sub(r"^www\.|:[0-9]*$", "", authority.rpartition("@")[2])


def shifted(number: str, places: int) -> str:
    """The form of a number times a power of ten. It works on the digits, so that a long id loses none."""
    sign, (whole, _, fraction) = "-" * number.startswith("-"), number.lstrip("-").partition(".")
    digits, point = "0" * abs(places) + whole + fraction + "0" * abs(places), abs(places) + len(whole) + places
    plain = f"{digits[:point].lstrip('0') or '0'}.{digits[point:]}".rstrip("0").rstrip(".")
    return plain if plain == "0" else sign + plain


def _as_read(text: str) -> str:
    """In lower case, with spaces where a Markdown link or an escaped line break would join two values."""
    text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return (text if text.isascii() else text.translate(AS_READ)).replace("](", " ").replace("\\n", " ").lower()


def _number(amount: re.Match[str]) -> str:
    digits = amount["digits"]
    digits = digits.replace(".", "").replace(",", ".") if amount["european"] else digits.replace(",", "")
    return shifted(amount["sign"] + digits, SCALES.get(amount["unit"], 0))


def _times(clock: re.Match[str]) -> Iterator[str]:
    for is_daytime in (False, True):
        with suppress(ValueError):
            yield f"{read_time(clock[3] or clock[1] + (clock[2] or ''), is_daytime=is_daytime):%H:%M}"


def _segments(token: str) -> list[str]:
    """The parts of a path, of a URL or of `label:value`. Those of a date or a time are no values of their own."""
    if re.fullmatch(r"[0-9/:.tz+-]+(?:[ap]m)?", token):
        return []
    return [token.partition(":")[0], *re.split(r"[/:?&=#]", token)]
