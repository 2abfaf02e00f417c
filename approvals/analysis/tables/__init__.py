"""What the analysers know, kept as YAML beside this file."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

FOLDER = Path(__file__).parent
# A base loader keeps every scalar as text, so that `true`, `yes` and `-1` stay programs and options.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@cache
def table(name: str) -> dict[str, Any]:
    return dict(yaml.load((FOLDER / f"{name}.yaml").read_text(encoding="utf-8"), LOADER))


@cache
def listed(name: str, key: str) -> frozenset[str]:
    """One entry of a table, which is written as words with spaces between them."""
    return frozenset(table(name)[key].split())


@cache
def inverted(name: str, key: str) -> dict[str, str]:
    """An entry that lists words under headings, as the heading of each word."""
    return {word: heading for heading, words in table(name)[key].items() for word in words.split()}


@cache
def pattern(name: str, key: str) -> re.Pattern[str]:
    """An entry that is a regular expression, in which spaces and line breaks mean nothing."""
    return re.compile(table(name)[key], re.VERBOSE)
