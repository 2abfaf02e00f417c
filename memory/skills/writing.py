"""A skill as YAML for people to read and edit."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import yaml

from memory.skills.document import NUMBER, WORDS

TEXT = "tag:yaml.org,2002:str"
# What reading a file would tidy away: spaces at the ends of lines, and line ends other than \n.
FRAGILE = re.compile(r"[ \t]\n|\s\Z(?<!\S\n)|[\r\x85\u2028\u2029\ufeff]")


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def as_yaml(document: dict[str, Any]) -> str:
    """Reading it gives the same values, with the fields in the same order."""
    written = _dump(document, allow_unicode=True)
    # Reading composes accents. Where that would change a value, escapes keep it as it is.
    return written if unicodedata.is_normalized("NFC", written) else _dump(document, allow_unicode=False)


def _dump(document: dict[str, Any], allow_unicode: bool) -> str:
    return yaml.dump(document, Dumper=Dumper, sort_keys=False, allow_unicode=allow_unicode, width=2**31)


def _text(dumper: Dumper, value: str) -> yaml.Node:
    if FRAGILE.search(value):
        return dumper.represent_scalar(TEXT, value, style='"')
    if "\n" in value:
        return dumper.represent_scalar(TEXT, value, style="|")
    is_ambiguous = NUMBER.fullmatch(value) or value.lower() in WORDS
    return dumper.represent_scalar(TEXT, value, style="'" if is_ambiguous else None)


def _decimal(dumper: Dumper, value: float) -> yaml.Node:
    """A skill's numbers have no exponents."""
    written = f"{Decimal(repr(value)):f}"
    return dumper.represent_scalar("tag:yaml.org,2002:float", written if "." in written else f"{written}.0")


Dumper.add_representer(str, _text)
Dumper.add_representer(float, _decimal)
Dumper.add_representer(tuple, Dumper.represent_list)
