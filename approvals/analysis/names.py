"""What the words in a name say. It may be a tool's, a variable's, a file's, a column's or a subcommand's."""

import re

from approvals.analysis.facts import Kind
from approvals.analysis.tables import inverted, listed, pattern

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
LONGEST_NAME = 255


def words(text: str) -> list[str]:
    return [word.lower() for word in WORD.findall(text)]


def change_named(word: str) -> Kind | None:
    kind = inverted("tools", "changes").get(word)
    return Kind(kind) if kind else None


def names_a_secret(name: str) -> bool:
    """`db_password` and `apiKeyLive` do. `password_policy` and `max_tokens` are only about secrets, or other things."""
    phrase = pattern("secrets", "lookalikes").sub("other", " ".join(words(name[-LONGEST_NAME:])))
    nouns = pattern("secrets", "nouns").finditer(phrase)
    return any(listed("secrets", "about").isdisjoint(phrase[noun.end() :].split()[:2]) for noun in nouns)
