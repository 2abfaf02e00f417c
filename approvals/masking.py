"""Hides what looks like a secret in copies that outlive a call: the journal, memory and exports."""

import re
from typing import Any

MASK = "•••"
_NAMES = r"(?:password|passwd|passphrase|secret|token|api[_-]?key|access[_-]?key|private[_-]?key|secret[_-]?key)"
SECRET_NAME = re.compile(rf"(?:{_NAMES}|authorization|cookie|credentials?)$", re.IGNORECASE)
# Each pattern's first group is the part that stays.
SECRET_TEXT = [
    re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^-]+"),
    re.compile(r"(://[^\s:/@]{0,100}:)[^\s/@]{1,200}(?=@)"),
    re.compile(r"(\b(?:Bearer|Basic) )[\w.~+/=-]{16,}"),
    re.compile(r"\b(sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AKIA|AIza|ta_)[\w-]{16,}"),
    re.compile(rf"""({_NAMES}(?:=|["']: ?| (?=')|: (?=\S*\d))["']?|--{_NAMES} ["']?)[^\s"'&]{{4,}}""", re.IGNORECASE),
]


def masked(value: Any) -> Any:
    match value:
        case dict():
            return {name: _hidden(item) if SECRET_NAME.search(name) else masked(item) for name, item in value.items()}
        case list():
            return [masked(item) for item in value]
        case str():
            for pattern in SECRET_TEXT:
                value = pattern.sub(rf"\1{MASK}", value)
    return value


def _hidden(value: Any) -> Any:
    match value:
        case dict():
            return {name: _hidden(item) for name, item in value.items()}
        case list():
            return [_hidden(item) for item in value]
    return MASK if value and isinstance(value, str) else value
