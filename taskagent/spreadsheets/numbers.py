"""Numbers as people write them."""

import math
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from taskagent.spreadsheets.sheet import StoredNumber

MARKS = ".,"
CURRENCY = (
    r"(?:US|CA|AU|HK|NZ|[ACRS])?\$|[€£¥₹₩₽₺₪฿元円]|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł"
)
DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{CURRENCY})? ?(?P<inner>[-+(])?"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.])?)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf" ?(?P<after>{CURRENCY}|%)?(?P<close>[-)])?"
)
DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}([{other}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
        rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    )
    for mark, other in (".,", ",.")
}
IDENTIFIER = re.compile(r"0[0-9]+|[0-9]{16,}|\+[0-9 ]{9,}|[0-9]+[eE][0-9]+")  # postcodes, cards, telephones, parts
SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})


@dataclass(frozen=True, slots=True)
class Number:
    readings: dict[str, int | float]  # by decimal mark
    unit: str = ""


def parse_number(cell: str) -> Number | None:
    if len(cell) > 60:
        return None
    if isinstance(cell, StoredNumber) or (cell.isascii() and cell.isdigit()):
        return Number(dict.fromkeys(MARKS, _plain(Decimal(cell))))
    match = DRESSED.fullmatch(unicodedata.normalize("NFKC", cell).translate(SIGNS).strip())
    if not match or ("(" in cell) != (")" in cell):
        return None
    negative = {"-", "("} & {match["open"], match["sign"], match["inner"], match["close"]}
    scale = Decimal(f"{'-' if negative else ''}1{match['exponent'] or ''}") / (100 if match["after"] == "%" else 1)
    readings = {
        mark: _plain(Decimal(re.sub(f"[^0-9{mark}]", "", match["digits"]).replace(",", ".")) * scale)
        for mark in MARKS
        if DIGITS[mark].fullmatch(match["digits"]) and match["digits"].count(mark) < 2
    }
    finite = readings and all(map(math.isfinite, readings.values()))
    return Number(readings, match["before"] or match["after"] or "") if finite else None


def is_identifier(cell: str) -> bool:
    """Digits that a number would not keep as they are."""
    return IDENTIFIER.fullmatch(cell) is not None


def is_formatted(cell: str) -> bool:
    """A number that SQL would misread if it were left as text, such as 1.200,50 or $5."""
    if not (number := parse_number(cell)):
        return False
    return bool(number.unit) or "," in cell or cell.count(".") > 1 or len(set(number.readings.values())) > 1


def _plain(value: Decimal) -> int | float:
    return int(value) if value == value.to_integral_value() and abs(value) < 2**53 else float(value)
