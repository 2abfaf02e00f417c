"""The currencies and units that stand beside numbers. Each has one spelling here, so that € and EUR do not differ."""

import re
import unicodedata
from collections import defaultdict
from functools import cache, lru_cache
from itertools import product

from babel import Locale
from babel.numbers import get_currency_precision, get_currency_symbol, is_currency, list_currencies
from babel.units import format_unit
from price_parser import Price

LANGUAGES = ("en", "de", "fr", "es", "ru", "zh", "ar")
QUANTITIES = ("area-", "digital-", "duration-", "energy-", "length-", "mass-", "power-", "volume-")
SPELLINGS = {"元": "CN¥", "rmb": "CN¥", "円": "¥", "원": "₩", "us$": "$", "$us": "$", "euro": "€", "euros": "€"}
SPELLINGS |= {"rs": "Rs", "₨": "Rs", "r": "R", "s/": "S/", "fr": "CHF", "sfr": "CHF", "руб": "₽", "р": "₽"}
SPELLINGS |= {"ksh": "KES", "tsh": "TZS", "ush": "UGX"}
SIDES = {"cr": "Cr", "dr": "Dr"}  # of a ledger; which of them is negative depends on whose ledger it is
MEASURES = {"kgs": "kg", "lbs": "lb", "pcs": "pcs", "pc": "pcs", "units": "units", "unit": "units", "stk": "pcs"}
MEASURES |= {"m²": "m²", "m2": "m²", "件": "件", "个": "个", "公斤": "kg", "斤": "斤", "шт": "pcs", "stück": "pcs"}
MEASURES |= {"°c": "°C", "°f": "°F"}
LETTERS = {"g", "m", "l", "L", "t", "h"}  # any other single letter after digits is more often part of a name
NOT_UNITS = {"st", "nd", "rd", "th", "年", "月"}
POINT_CURRENCIES = {"$", "£", "¥", "CN¥", "₹", "Rs", "₩", "₪", "฿", "₱", "RM", "HK$", "NT$", "A$", "NZ$", "S$"}
SIGN = re.compile(r"[A-Z]{0,3}(?P<sign>\W)[A-Z]{0,3}")


@lru_cache(maxsize=4096)
def currency(marker: str) -> str:
    """Empty if it is none."""
    bare = marker.removesuffix(".")
    if known := SPELLINGS.get(bare.lower()):
        return known
    if is_currency(code := bare.upper() if bare.lower() in ("usd", "eur", "gbp", "chf") else bare):
        return get_currency_symbol(code, "en")
    if (match := SIGN.fullmatch(bare)) and unicodedata.category(match["sign"]) == "Sc":
        return bare
    if bare and (Price.fromstring(f"1 {bare}.").currency or "").removesuffix(".") == bare:
        return bare
    return bare if not bare.isascii() and bare in _native_symbols() else ""


@lru_cache(maxsize=4096)
def unit(marker: str) -> str:
    """What may follow a number: a currency, a measure, a percent sign, or the side of a ledger. Empty if it is none."""
    bare = marker.removesuffix(".")
    if bare == "%":
        return bare
    if bare.lower() in NOT_UNITS or (len(bare) == 1 and bare.isascii() and bare.isalpha() and bare not in LETTERS):
        return ""
    if known := SIDES.get(bare.lower()) or MEASURES.get(bare.lower()) or currency(marker):
        return known
    return _measures().get(bare) or (_measures().get(bare.lower(), "") if len(bare) > 1 else "")


def has_thousandths(symbol: str) -> bool:
    """As dinars and rials have."""
    return symbol in _fine_currencies()


@cache
def _fine_currencies() -> set[str]:
    codes = {code for code in list_currencies() if get_currency_precision(code) > 2}
    return codes | {"KD", "BD", "JD", "DT", "LD"} | {_tidy(get_currency_symbol(code, "ar")) for code in codes}


@cache
def _native_symbols() -> set[str]:
    return {_tidy(symbol) for language in LANGUAGES for symbol in Locale(language).currency_symbols.values()}


@cache
def _measures() -> dict[str, str]:
    """A spelling that several measures share, such as m, stands for itself."""
    meanings = defaultdict(set)
    for name in map(str, Locale("en").unit_display_names):
        if name.startswith(QUANTITIES) and not name.endswith("-person"):
            short = _tidy(format_unit(1, name, "short", locale="en"))
            for language, length, count in product(LANGUAGES[:-1], ("short", "long"), (1, 5)):
                meanings[_tidy(format_unit(count, name, length, locale=language))].add(short)
    return {spelling: min(units) if len(units) == 1 else spelling for spelling, units in meanings.items()}


def _tidy(written: str) -> str:
    return written.strip("15 \u00a0\u202f\u200f.")
