"""What today's rules will make of a call whose arguments are not all known yet."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cel
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from approvals.analysis import Call, Facts, Kind
from approvals.conditions import holds
from approvals.models import Effect, Override
from approvals.overrides import examine
from approvals.rulebook import Rulebook
from memory.skills.expressions import expressions_in
from taskagent.tools.folder import SHARED
from taskagent.tools.tool import Tool

ANALYSED_ARGUMENT = {"sql": "query", "shell": "command"}


@dataclass(frozen=True)
class Forecast:
    tool: str
    step: str  # why a skill makes the call; empty where a model chooses
    outcomes: frozenset[tuple[str, str]]  # each effect that it can have, with the last rule that would give it

    @property
    def effects(self) -> set[str]:
        return {effect for effect, _rule in self.outcomes}

    @property
    def effect(self) -> str:
        """The one that matters most to someone who wants to know who will be asked."""
        return next(one.value for one in (Effect.ASK, Effect.DENY, Effect.ALLOW) if one in self.effects)

    @property
    def rules(self) -> list[str]:
        return sorted(rule for effect, rule in self.outcomes if effect == self.effect and rule)

    @property
    def words(self) -> str:
        certain = {"allow": _("Passes"), "ask": _("Needs approval"), "deny": pgettext("by a rule", "Refused")}
        possible = {"ask": _("May need approval"), "deny": _("May be refused")}
        return (certain if len(self.effects) == 1 else possible)[self.effect]


class Forecaster:
    def __init__(self, context: Mapping[str, str]) -> None:
        """`context` has what is known of the task: a rule that reads anything else may or may not match."""
        self._context = context
        self._rulebook = Rulebook.current()
        self._overrides = list(Override.objects.all())

    def forecast(self, tool: Tool, *, read_only: bool, args: dict[str, Any] | None = None, step: str = "") -> Forecast:
        """`args` are a skill's, with their templates."""
        fixed = {name: value for name, value in (args or {}).items() if not any(expressions_in(value))}
        defaults = {name: one["default"] for name, one in _properties(tool) if "default" in one}
        call = Call(tool.name, defaults | fixed if fixed == args else fixed, tool.description, tool.annotations)
        cases = [examine(call, own, self._overrides) for own in _possible_facts(tool, call, args)]
        cases = [(trusted, facts) for trusted, facts in cases if facts.read_only or not read_only]
        outcomes = {one for case in cases for one in dict(self._outcomes(*case, is_whole=fixed == args)).items()}
        return Forecast(tool.name, step, frozenset(outcomes or [(Effect.DENY, _("The member may only read"))]))

    def _outcomes(self, call: Call, facts: Facts, *, is_whole: bool) -> Iterator[tuple[str, str]]:
        """What is not known is left out, so that a condition which turns on it cannot be worked out."""
        is_analysed = ANALYSED_ARGUMENT.get(call.tool) in call.args
        known = {
            key: one for key, one in facts.as_json().items() if is_analysed or key in ("kind", "kinds", "read_only")
        }
        values = {"tool": call.tool, "facts": known, "annotations": dict(call.annotations), **self._context}
        for rule in self._rulebook.rules_for(call.tool):
            matches = _matches(rule.condition, values | ({"args": dict(call.args)} if is_whole else {}))
            if matches is not False:
                yield rule.effect, rule.name
            if matches:
                return
        yield Effect.ASK, ""


def _matches(condition: str, values: dict[str, Any]) -> bool | None:
    try:
        return holds(condition, cel.Context(values))
    except Exception:
        return None


def _properties(tool: Tool) -> list[tuple[str, dict[str, Any]]]:
    return [(name, one) for name, one in tool.schema.get("properties", {}).items() if isinstance(one, dict)]


def _possible_facts(tool: Tool, call: Call, templates: dict[str, Any] | None) -> Sequence[Facts | None]:
    """None leaves it to the general analysis. A built-in tool would look at the world, which a rehearsal must not."""
    if tool.repertoire is None or ANALYSED_ARGUMENT.get(call.tool) in call.args:
        return [None]
    kinds = tool.repertoire.kinds
    return [Facts.of(kind) for kind in (kinds if templates is None else _narrowed(kinds, call.tool, templates))]


def _narrowed(kinds: Collection[Kind], tool: str, templates: dict[str, Any]) -> Collection[Kind]:
    """A skill's step often says enough. A file in the task's own folder is taken to be new."""
    if tool == "http_fetch" and templates.get("method", "GET") == "GET":
        return [Kind.READ]
    if Kind.CREATE in kinds and (start := str(templates.get("path", "")).partition("${{")[0]):
        return [Kind.WRITE if start.removeprefix("./").startswith(SHARED) else Kind.CREATE]
    return kinds
