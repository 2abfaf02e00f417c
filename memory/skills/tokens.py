"""The words of a CEL expression. The CEL library shows no syntax tree."""

import re
from collections.abc import Callable

KEYWORDS = "as break const continue else for function if import let loop namespace package return var void while"
TYPES = "bool bytes double int list map string type uint"
CEL_WORDS = {*KEYWORDS.split(), *TYPES.split()}
STRING = r"""[rR](?:"[^"]*"|'[^']*')|"{3}.*?"{3}|'{3}.*?'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
TOKEN = re.compile(
    rf"(?P<string>{STRING})|(?P<number>[0-9]\w*(?:\.[0-9]\w*)?)|\.\s*(?P<field>[A-Za-z_]\w*)"
    r"|(?P<function>[A-Za-z_]\w*)(?=\s*\()|(?P<name>[A-Za-z_]\w*)|(?P<mark>&&|\|\||[!=<>]=|\S)",
    re.DOTALL,
)


def rename(source: str, new_name: Callable[[str], str]) -> str:
    """Fields, functions and the insides of strings stay as they are."""
    return TOKEN.sub(lambda token: new_name(token[0]) if token["name"] else token[0], source)
