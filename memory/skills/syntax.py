"""A CEL expression as a tree, to be put into words and never run. Python's grammar is near enough to lend its own."""

import ast
import warnings
from collections.abc import Iterator

from memory.skills.tokens import TOKEN

# Python's ~ binds as tightly as CEL's !, which its "not" does not.
SPELLINGS = {"&&": "and", "||": "or", "!": "~", "true": "True", "false": "False", "null": "None", "in": "in"}
MARK = "_"  # before each name, so that none is one of Python's keywords


def tree_of(source: str) -> ast.expr:
    """Raises SyntaxError. In a choice, `body` holds the condition and `test` the value when it is true."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(" ".join(_respelled(source)), mode="eval").body


def name_of(written: str) -> str:
    return written.removeprefix(MARK)


def _respelled(source: str) -> Iterator[str]:
    open_marks: list[str] = []  # tell the colon of a choice from that of a map
    for token in TOKEN.finditer(source):
        word = token[0]
        if word in ("{", "?"):
            open_marks.append(word)
            yield "if" if word == "?" else word
        elif (word, open_marks[-1:]) in (("}", ["{"]), (":", ["?"])):
            yield "else" if open_marks.pop() == "?" else word
        elif token["field"]:
            yield f".{MARK}{token['field']}"
        else:
            yield SPELLINGS.get(word, MARK + word if token["name"] or token["function"] else word)
