"""Signs in a result that a call went well and that a list is whole, for tools that say so without failing."""

import re
from collections.abc import Sequence

from memory.compiler.program import ROWS, Line
from memory.compiler.shapes import same
from memory.compiler.terms import Term, Values, call, name

SIGNS = (
    (re.compile(r"ok|success", re.IGNORECASE), True),
    (re.compile(r"has_?more|has_?next(?:_?page)?|(?:is_?)?truncated|incomplete_?results", re.IGNORECASE), False),
    (re.compile(r"error|next(?:_?(?:cursor|page|page_?token|token))?", re.IGNORECASE), None),
)


def expectations(line: Line, runs: Sequence[Values]) -> list[Term]:
    """Those that every run showed."""
    results = [run.named.get(line.id, {}).get("result") for run in runs]
    if ROWS in line.holes or line.when or line.tolerate or not all(isinstance(one, dict) for one in results):
        return []
    return [
        call("==", name(line.id)["result"][field], good)
        for field in results[0]
        for sign, good in SIGNS
        if sign.fullmatch(field) and all(field in one and same(one[field], good) for one in results)
    ]
