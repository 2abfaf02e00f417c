"""Finds the amounts that a column of currencies or units belongs to, as `currency` does to `amount`."""

import re
from dataclasses import replace
from functools import lru_cache

from babel.numbers import is_currency

from taskagent.spreadsheets import units
from taskagent.spreadsheets.sheet import Column

UNIT_NAME = re.compile(
    r"(?i)currency|ccy|währung|devise|moneda|valuta|валюта|币种|货币"
    r"|^(curr?|units?|unit of measure|uom|me|meins|(mengen)?einheit|unité|unidade?|单位|単位)$"
)
MONEY_NAME = re.compile(
    r"(?i)amount|price|cost|total|value|balance|betrag|preis|wert|montant|importe|сумма|金额"
    r"|(\b|_)(gross|net|fees?|tax|vat|debit|credit|paid|revenue|sales|salary)(\b|_)"
)
COUNT_NAME = re.compile(r"(?i)qty|quantity|\bcount|units|weight|menge|数量")
NO_AMOUNT_NAME = re.compile(r"(?i)(\b|_)(id|no|nr|number|year|population|(exchange|fx|tax|vat)[ _]rate)$|kurs$|%")


def with_unit_columns(columns: list[Column]) -> list[Column]:
    columns = list(columns)
    for place, column in enumerate(columns):
        if column.type != "text" or not _may_hold_units(column):
            continue
        found = {same_spelling(text): text for text in sorted(column.texts)}
        if len(found) == 1 and units.currency(only := min(found.values())):
            for other in _amounts(columns, place, MONEY_NAME, COUNT_NAME):
                if MONEY_NAME.search(columns[other].name):
                    columns[other] = replace(columns[other], unit=same_spelling(only))
        is_money = any(map(units.currency, column.texts))
        columns[place] = column = replace(column, has_synonyms=is_money and len(found) < len(column.texts))
        if len(found) < 2 or not any(map(units.unit, found.values())):
            continue
        listed = ", ".join(list(found.values())[:5])
        way_out = "Group or order by it first, filter to one, or convert with CASE."
        note = f"{column.name} has several currencies or units ({listed}). {way_out}"
        columns[place] = replace(column, notes=[*column.notes, note])
        for other in _amounts(columns, place, *((MONEY_NAME, COUNT_NAME) if is_money else (COUNT_NAME, MONEY_NAME))):
            columns[other] = replace(columns[other], unit_column=column.name)
    return columns


@lru_cache(maxsize=4096)
def same_spelling(unit: str | None) -> str:
    """Gives EUR and € one name, which has no comma."""
    return (units.unit(unit) or units.currency(unit.upper()) or unit.casefold()).replace(",", " ") if unit else "none"


def _may_hold_units(column: Column) -> bool:
    if re.search(r"(?i)[ _]unit$", column.name):  # It may be a business unit.
        return all(map(units.unit, column.texts))
    return bool(UNIT_NAME.search(column.name)) or all(len(text) == 3 and is_currency(text) for text in column.texts)


def _amounts(columns: list[Column], place: int, likely: re.Pattern[str], unlikely: re.Pattern[str]) -> list[int]:
    """The places of the numbers that are named like such amounts, or else stand beside the units."""
    open_places = [at for at, column in enumerate(columns) if column.is_numeric and not has_unit(column)]
    stem = re.sub(r"(?i)[ _]unit$", "", columns[place].name)
    if own := [at for at in open_places if columns[at].name == stem]:
        return own
    open_places = [at for at in open_places if not NO_AMOUNT_NAME.search(columns[at].name)]
    names = {at: columns[at].name for at in open_places if not unlikely.search(columns[at].name)}
    named = [at for at, name in names.items() if likely.search(name)]
    beside = [at for at in names if abs(at - place) == 1 or len(names) == 1]
    return named + [at for at in beside if not named or columns[at].type == "number"]


def has_unit(column: Column) -> bool:
    """Its name may give one, as amount_eur does."""
    words = re.findall(r"(?<![a-z])[a-z]{3}(?![a-z])|[$€£¥]", column.name.lower())
    return bool(column.unit or column.unit_column) or any(map(units.currency, words))
