"""The rules that come with the product, which shipped.yaml lists."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from approvals.phrases import say

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# Upgrades leave rules alone, so older installations hold these reasons.
EARLIER_REASONS = (
    say("It deletes something, which may not be possible to undo."),
    say("It sends something to the outside, which cannot be taken back."),
)


@cache
def shipped_rules() -> list[dict[str, Any]]:
    """The fields of each, in the order of the table."""
    return list(yaml.load(files("approvals.rules").joinpath("shipped.yaml").read_text("utf-8"), LOADER))


@cache
def _phrases() -> dict[str, str]:
    """Their names and reasons, as phrases. They have no values, so each text is its own message id."""
    shipped = [say(rule[field]) for rule in shipped_rules() for field in ("name", "why")]
    return {str(phrase): phrase for phrase in (*shipped, *EARLIER_REASONS)}


def rule_text(text: str) -> str:
    """A rule's name or reason, as a phrase if it is the shipped one. What an admin wrote stays as written."""
    return _phrases().get(text, text)
