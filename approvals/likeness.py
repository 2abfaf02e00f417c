"""What makes calls the same narrow kind, and the condition that matches only that kind."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from approvals.analysis import Kind
from approvals.models import Revision
from approvals.values import fingerprint

FIXED_FACTS = ("kinds", "flags", "targets", "tables", "hosts", "programs", "unrecognised")
# The only text that may vary. Any other might be a name, a command or code.
PROSE = {"subject", "title", "body", "text", "message", "comment", "note", "memo", "summary", "description"}
AMOUNTS = {"amount", "total", "price", "cents", "quantity", "count", "limit", "days", "hours", "minutes", "seconds"}


def likeness(revision: Revision) -> str:
    facts = [revision.facts.get(name, []) for name in FIXED_FACTS]
    shape = {"facts": facts, "names": sorted(revision.judged_args), "constants": _constants(revision)}
    return fingerprint(revision.action.tool, shape)


def condition_for(alike: Sequence[Revision]) -> str:
    first, calls = alike[0], [revision.judged_args for revision in alike]
    facts = (f"facts.{name} == {_literal(first.facts.get(name, []))}" for name in FIXED_FACTS)
    names = f"size(args) == {len(calls[0])} && args.all(name, name in {_literal(sorted(calls[0]))})"
    return "\n&& ".join([names, *_limits(calls), " && ".join(facts)])


def _limits(calls: Sequence[dict[str, Any]]) -> Iterator[str]:
    for name, first in sorted(calls[0].items()):
        argument, values = f"args[{_literal(name)}]", [args[name] for args in calls]
        if all(value == first for value in values):
            yield f"{argument} == {_literal(first)}"
        elif all(map(_is_number, values)):
            yield f"{argument} >= {_literal(min(values))} && {argument} <= {_literal(max(values))}"


def _constants(revision: Revision) -> dict[str, Any]:
    """The arguments that may not vary. One of the others is named by its type."""
    facts, args = revision.facts, revision.judged_args
    has_prose = facts["kind"] in (Kind.SEND, Kind.WRITE) and not (facts["programs"] or facts["tables"])
    prose = {name for name, value in args.items() if has_prose and name in PROSE and isinstance(value, str)}
    amounts = {name for name, value in args.items() if _is_number(value) and _is_amount(name)}
    constants = {name: [value] for name, value in args.items() if name not in prose | amounts}
    if not constants and not facts["targets"]:  # the text is all that says what the call does
        constants = {name: [args[name]] for name in prose}
    return dict.fromkeys(prose, "text") | dict.fromkeys(amounts, "number") | constants


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_amount(name: str) -> bool:
    """Any other number might be an identifier, and approving accounts 3 and 9 says nothing about account 5."""
    return not AMOUNTS.isdisjoint(re.findall("[a-z]+", re.sub("([A-Z])", r"_\1", name).lower())[-1:])


def _literal(value: Any) -> str:
    """JSON is CEL too, as long as characters are not escaped as surrogate pairs."""
    return json.dumps(value, ensure_ascii=False)
