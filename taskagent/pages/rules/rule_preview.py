"""What the rules will do with a tool, as far as can be told before there is a call."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import Any

from approvals.analysis import Call, Facts, Kind
from approvals.conditions import holds, tests_width
from approvals.models import Effect, Override, Rule
from approvals.rules.overrides import examine
from approvals.rules.prose import minds_prose
from approvals.rules.rulebook import Rulebook
from bounded.expressions import Variables
from taskagent.tools.tool import READS, PossibleFacts, Tool, knows_undo

ANYTHING = PossibleFacts(set(Kind), set(Kind), has_flags=True)
# Only ever analysed, to see whether an argument is read as a query, a command, an operation or a path.
SAMPLE_TEXTS = ("SELECT 1", "DELETE FROM sample", "ls -l", "rm sample", "list", "delete", ".env")
MAX_SAMPLES = 200


@dataclass(frozen=True)
class RulePreview:
    rules: list[Rule]  # those that can decide a call, in their order
    has_gap: bool  # whether a call can match none of them, and so ask
    minding_prose: set[Rule]  # those that allow, but not a target that came only from a result's prose

    @property
    def effect(self) -> Effect | None:
        """What happens to every call of the tool, or None if it depends on the call."""
        effects = {Effect(rule.effect) for rule in self.rules} | ({Effect.ASK} if self.has_gap else set())
        return effects.pop() if len(effects) == 1 else None

    @property
    def is_settled(self) -> bool:
        return len(self.rules) + self.has_gap == 1


def preview_rules(tool: Tool, rulebook: Rulebook, overrides: list[Override]) -> RulePreview:
    rules = rulebook.rules_for(tool.name)
    cases = {facts.kinds: call for call, facts in _possible_calls(tool, overrides)}
    pairs = {(rule, kinds) for kinds, call in cases.items() for rule in _candidates(rules, tool, call, kinds)}
    reached = {rule for rule, _kinds in pairs}
    minding_prose = {rule for rule, kinds in pairs if rule and minds_prose(rule, kinds)}
    return RulePreview([rule for rule in rules if rule in reached], None in reached, minding_prose)


def _candidates(rules: list[Rule], tool: Tool, call: Call, kinds: frozenset[Kind]) -> Iterator[Rule | None]:
    """The rules that may match, up to one that is sure to, or else ending with None.

    A condition raises if it needs more than is known, and then its rule may match.
    """
    known = _known(tool, call, kinds)
    may_be_counted = tool.possible_facts and tool.possible_facts.counts_rows and not kinds <= READS
    for rule in rules:
        if may_be_counted and tests_width(rule.condition):  # `has(facts.rows)` would be false, and not raise
            yield rule
            continue
        try:
            is_sure = holds(rule.condition, known)
        except Exception:
            yield rule
            continue
        if is_sure:
            yield rule
            return
    yield None


def _known(tool: Tool, call: Call, kinds: frozenset[Kind]) -> Variables:
    facts = {name: value for name, value in Facts(kinds).as_json().items() if name in ("kind", "kinds", "read_only")}
    if knows_undo(tool, Facts(kinds)):
        facts["undo"] = Facts(kinds).undo.value
    if tool.possible_facts and not tool.possible_facts.has_flags:
        facts["flags"] = []
    return Variables({"tool": call.tool, "facts": facts, "annotations": dict(call.annotations)})


def _possible_calls(tool: Tool, overrides: list[Override]) -> list[tuple[Call, Facts]]:
    bare = Call(tool.name, {}, tool.description, tool.annotations)
    if type(tool).inspect is not Tool.inspect:
        return [examine(bare, Facts(kinds), overrides) for kinds in _combinations(tool.possible_facts or ANYTHING)]
    samples: list[Any] = [{}, *islice(_samples(tool.schema, depth=3), MAX_SAMPLES)]
    return [examine(replace(bare, args=args), None, overrides) for args in samples if isinstance(args, dict)]


def _combinations(possible_facts: PossibleFacts) -> set[frozenset[Kind]]:
    further = possible_facts.further_kinds
    additions = [some for size in range(len(further) + 1) for some in combinations(further, size)]
    return {frozenset([kind, *some]) for kind in possible_facts.kinds for some in additions}


def _samples(schema: Any, depth: int) -> Iterator[Any]:
    """Values that each fill in one argument."""
    match schema:
        case {"enum": list(values)}:
            yield from values
        case {"properties": dict(properties)} if depth:
            yield from ({name: value} for name, part in properties.items() for value in _samples(part, depth - 1))
        case {"items": items} if depth:
            yield from ([value] for value in _samples(items, depth - 1))
        case {"type": "boolean"}:
            yield True
        case {"type": "integer" | "number"}:
            yield 1
        case _:
            yield from SAMPLE_TEXTS
