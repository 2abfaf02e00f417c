"""Calls written by hand: the examples that a rule keeps, and what is typed into the try-it box."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.analysis import Call, Facts
from approvals.analysis.facts import WIDTH_FACTS, Extent, Width
from approvals.concerns.concern import Concern, ConcernKind
from approvals.conditions import SCRUTINY
from approvals.models import Rule
from approvals.phrases import for_reader
from approvals.rules.overrides import examine
from approvals.rules.rulebook import NOBODY, try_rule
from approvals.scrutiny import Scrutiny, argument_of
from approvals.sources.source import Origin, Source
from approvals.sources.values import values_of
from approvals.values import require_storable

MAX_EXAMPLES = 50
PLAIN_ARGUMENTS = {"shell": "command", "sql": "query"}


def written_call(tool: str, text: str) -> Call:
    """A call from its arguments in JSON, or from just the command for `shell` and the query for `sql`."""
    if tool in PLAIN_ARGUMENTS and not re.match(r'\s*\{\s*"', text):
        return Call(tool, {PLAIN_ARGUMENTS[tool]: text})
    return Call(tool, _json_object(text.strip() or "{}"))


def lines_of(examples: str) -> list[str]:
    return [line.strip() for line in examples.split("\n") if line.strip()]


def supposed_scrutiny(call: Call, facts: Facts, sources: Any = Origin.GOAL, concerns: Any = ()) -> Scrutiny:
    """For a call that no task made. `sources` is the origin of all its values, or of some arguments by name.

    Any others came from the goal.
    """
    origins = sources if isinstance(sources, dict) else dict.fromkeys(call.args, sources)
    if not all(name in call.args and origin in list(Origin) for name, origin in origins.items()):
        words = _("“sources” must be one of %(origins)s, or give one of them for some of the call’s arguments.")
        raise ValidationError(words % {"origins": ", ".join(Origin)})
    if not isinstance(concerns, list | tuple) or not all(kind in ConcernKind.values for kind in concerns):
        raise ValidationError(_("“concerns” must be a list of: %(kinds)s.") % {"kinds": ", ".join(ConcernKind.values)})
    values = values_of(call, facts)
    found = (Source(one.path, one.text, one.shape, Origin.GOAL, one.is_part, one.is_target) for one in values)
    return Scrutiny(
        [replace(one, origin=Origin(origins.get(argument_of(one, call.args), Origin.GOAL))) for one in found],
        [Concern(ConcernKind(kind), "") for kind in concerns],
    )


def supposed_width(given: Mapping[str, Any]) -> Width | None:
    """For a write that no database has counted: the `rows` and `share`, or `rows_at_least`, among what was given."""
    rows, share, at_least = (given.get(name) for name in WIDTH_FACTS)
    if not all(count is None or (type(count) is int and 0 <= count < 2**63) for count in (rows, at_least)):
        raise ValidationError(_("A count of rows must be a whole number, from 0 up."))
    if share is not None and (rows is None or type(share) not in (int, float) or not 0 <= share <= 1):
        raise ValidationError(_("A share must be a number from 0 to 1, and needs a count of rows too."))
    if rows is None:
        return None if at_least is None else Width(rows_at_least=at_least)
    return Width(rows, None if share is None else float(share))


def supposed_extent(given: Any) -> Extent:
    """For a change that no tool has looked at: how much of it could be undone."""
    if given not in list(Extent):
        raise ValidationError(_("“undo” must be one of %(extents)s.") % {"extents": ", ".join(Extent)})
    return Extent(given)


def example_call(line: str) -> tuple[Call, dict[str, Any], dict[str, str], Scrutiny]:
    """The call that an example describes, with its facts, its context, and its sources and concerns."""
    call, context, supposed = _parse(line)
    call, facts = examine(call, overrides=[])  # so that an override cannot make a rule impossible to save
    facts = replace(facts, width=supposed.pop("width", None), recorded=supposed.pop("undo", Extent.NOT))
    return call, facts.as_json(), context, supposed_scrutiny(call, facts, **supposed)


def require_examples_hold(rule: Rule) -> None:
    problems = {
        "must_match": list(_problems(rule, lines_of(rule.must_match), should_match=True)),
        "must_not_match": list(_problems(rule, lines_of(rule.must_not_match), should_match=False)),
    }
    if any(problems.values()):
        raise ValidationError({field: found for field, found in problems.items() if found})


def _problems(rule: Rule, lines: list[str], *, should_match: bool) -> Iterator[str]:
    if len(lines) > MAX_EXAMPLES:
        yield _("There can be at most %(limit)d examples.") % {"limit": MAX_EXAMPLES}
        return
    for line in lines:
        if problem := _problem(rule, line, should_match=should_match):
            yield _("The example “%(line)s” is broken. %(problem)s") % {"line": line[:200], "problem": problem}


def _problem(rule: Rule, line: str, *, should_match: bool) -> str:
    try:
        trial = try_rule(rule, *example_call(line))
    except ValidationError as error:
        return " ".join(error.messages)
    if trial.exception and should_match:
        return for_reader(trial.exception)
    if trial.failure or trial.matches == should_match:
        return trial.failure
    return _("The rule does not match it.") if should_match else _("The rule matches it.")


def _parse(line: str) -> tuple[Call, dict[str, str], dict[str, Any]]:
    if not line.startswith("{"):
        tool, *text = line.split(maxsplit=1)
        return written_call(tool, "".join(text)), NOBODY, {}
    fields = _json_object(line)
    name, args, hints = fields.pop("tool", None), fields.pop("args", {}), fields.pop("annotations", {})
    cwd, supposed = str(fields.pop("cwd", "")), {name: fields.pop(name) for name in SCRUTINY & fields.keys()}
    supposed["width"] = supposed_width({name: fields.pop(name) for name in WIDTH_FACTS if name in fields})
    supposed["undo"] = supposed_extent(fields.pop("undo", Extent.NOT))
    if isinstance(name, str) and isinstance(args, dict) and isinstance(hints, dict) and set(fields) <= set(NOBODY):
        context = {who: str(value) for who, value in fields.items()}
        return Call(name, args, annotations=hints, cwd=cwd), context, supposed
    raise ValidationError(
        _(
            "It needs a tool, and can have args, annotations, cwd, agent, requester, task_type, sources, concerns, "
            "undo, rows, share and rows_at_least."
        )
    )


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValidationError(_("The arguments are not JSON: %(cause)s") % {"cause": error}) from None
    if not isinstance(value, dict):
        raise ValidationError(_("The arguments must be a JSON object."))
    require_storable(value, "args")
    return value
