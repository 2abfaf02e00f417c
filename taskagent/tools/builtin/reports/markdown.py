"""Fills a Markdown template."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from liquid.stringify import to_liquid_string

from taskagent.plain_text import decode
from taskagent.tools.builtin.reports.language import ONLY_TAGS, PLACEHOLDER, render
from taskagent.tools.errors import ToolError


def fill(template: bytes, values: Mapping[str, Any], read_picture: Callable[[str], bytes]) -> bytes:
    if (decoded := decode(template)) is None:
        raise ToolError("The template is not a text file.")

    def picture(name: Any, width: float = 0) -> str:
        read_picture(str(name))
        return f"![]({quote(str(name))})"

    source = "".join(map(_prepared, re.split(r"(?<=\n)", decoded[0].replace("\r\n", "\n"))))
    return render(source, values, picture=picture, cell=_cell).encode()


def _prepared(line: str) -> str:
    """A line of tags must leave no empty line, and a value no bar or line break: each would end a table's row."""
    if ONLY_TAGS.fullmatch(line.rstrip("\n")):
        return line.strip()
    if PLACEHOLDER.sub("", line).lstrip().startswith("|"):
        return PLACEHOLDER.sub(lambda found: re.sub(r"(-?\}\})$", r" | cell \1", found[0]), line)
    return line


def _cell(value: Any) -> str:
    return " ".join(to_liquid_string(value, autoescape=False).splitlines()).replace("|", r"\|")
