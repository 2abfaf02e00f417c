"""Hides what looks like a secret in copies that outlive a call: the journal, memory and exports."""

import re
from collections.abc import Iterator
from typing import Any

MASK = "•••"
MIN_ECHO_LENGTH = 4
_NAMES = r"(?:password|passwd|passphrase|secret|token|(?:api|access|private|secret)[_-]?key|cookie|credentials?)"
# Approvers see the masked text, so a mask must never cover a space, a quote or anything that a shell would run.
_PLAIN = r"[\w+/=.@!#%^~-]"
SECRET_NAME = re.compile(rf"(?:{_NAMES}|authorization)$", re.IGNORECASE)
# Each pattern's first group stays, and its second is hidden.
SECRET_TEXT = [
    re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*)((?:[A-Za-z0-9+/=]{40,}\s*)+[A-Za-z0-9+/=]*)"),
    re.compile(r"(://[^\s:/@]{0,100}:)([\w+=.!%^~-]{1,200})(?=@)"),
    re.compile(r"(\b(?:Bearer|Basic) )([\w.~+/=-]{16,})"),
    re.compile(r"\b(sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AKIA|AIza|ta_)([\w-]{16,})"),
    re.compile(rf"""({_NAMES}["']?(?: ?[=:] ?| )["']|--{_NAMES}[= ](?!-))({_PLAIN}{{4,}})""", re.IGNORECASE),
    # Unquoted, it might be a column or a keyword, as in `password=NULL` or `token=old_token`.
    re.compile(rf"({_NAMES}(?:=|: (?=\S*\d)))(?!\w*{_NAMES}\b|DEFAULT\b)({_PLAIN}{{6,}})", re.IGNORECASE),
]
# Each of those needs one of these, in lower case. Looking for them first is many times quicker.
_CLUES = (
    *("pass", "secret", "token", "key", "cookie", "credential", "://", "bearer ", "basic ", "sk-", "k_live_"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "akia", "aiza", "ta_"),
)


def masked(value: Any, echoes: tuple[str, ...] = ()) -> Any:
    """`echoes` are secrets known from elsewhere, such as a call's arguments, which an error might repeat."""
    match value:
        case dict():
            return {
                name: _hidden(item) if SECRET_NAME.search(name) else masked(item, echoes)
                for name, item in value.items()
            }
        case list():
            return [masked(item, echoes) for item in value]
        case str():
            for pattern in _patterns_for(value):
                value = pattern.sub(rf"\1{MASK}", value)
            for echo in echoes:
                value = value.replace(echo, MASK)
    return value


def secrets_in(value: Any) -> tuple[str, ...]:
    return tuple(secret for secret in _secrets(value, is_secret=False) if len(secret) >= MIN_ECHO_LENGTH)


def _patterns_for(text: str) -> list[re.Pattern[str]]:
    lowered = text.lower()
    return [] if text.isascii() and not any(clue in lowered for clue in _CLUES) else SECRET_TEXT


def _secrets(value: Any, *, is_secret: bool) -> Iterator[str]:
    match value:
        case dict():
            for name, item in value.items():
                yield from _secrets(item, is_secret=is_secret or bool(SECRET_NAME.search(name)))
        case list():
            for item in value:
                yield from _secrets(item, is_secret=is_secret)
        case str() if not is_secret:
            yield from (found[2] for pattern in _patterns_for(value) for found in pattern.finditer(value))
        case _ if is_secret and _hidden(value) == MASK:
            yield str(value)


def _hidden(value: Any) -> Any:
    match value:
        case dict():
            return {name: _hidden(item) for name, item in value.items()}
        case list():
            return [_hidden(item) for item in value]
        case None | bool() | "":
            return value
    return MASK
