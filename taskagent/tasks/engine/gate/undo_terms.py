"""The verdict on an undo. It always asks, on terms at least as strict as those of the call that it reverses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

from approvals import gate
from approvals.analysis import Call, Facts, Kind
from approvals.models import Action, Effect, Policy, Revision, Rule
from approvals.phrases import say, sentences
from approvals.proposal import Proposal
from approvals.rules.overrides import examine
from approvals.rules.rulebook import Rulebook, Verdict, stricter, strictest
from taskagent.tasks.engine.undo.state import PREVIEW_KIND, restores
from taskagent.tasks.models import Event
from taskagent.tools.builtin.files import DeleteFile, WriteFile

ALWAYS_ASKS = say("An undo always asks, on terms no looser than those of the call that it reverses.")
OTHER_APPROVERS = say("The agent chose this call as its undo, and the rule has other approvers than the first call.")
FILE_TOOLS: tuple[tuple[str, set[Kind], dict[str, str]], ...] = (
    (WriteFile.name, {Kind.WRITE, Kind.CREATE}, {"content": ""}),
    (DeleteFile.name, {Kind.DELETE}, {}),
)


def by_the_rules(rulebook: Rulebook, proposal: Proposal, context: Mapping[str, str]) -> Verdict:
    """What the rules say of an undo's call, and of each call of another tool that would do the same."""
    verdict = gate.classify(rulebook, proposal, context)
    if proposal.problem or (proposal.preview or {}).get("kind") != PREVIEW_KIND:
        return verdict
    if (key := (PREVIEW_KIND, rulebook, *context.items())) not in proposal.findings:
        examined = (examine(call, facts, rulebook.overrides) for call, facts in _same_in_effect(proposal, rulebook))
        others = (rulebook.classify(call, facts.as_json(), context) for call, facts in examined)
        proposal.findings[key] = reduce(stricter, others, verdict)
    found: Verdict = proposal.findings[key]
    return found


def asking(verdict: Verdict, original: Action) -> Verdict:
    """Where both the original and a rule name approvers, the original's stay, unless an agent chose the call."""
    terms, inverse = strictest([*_terms_of(original), verdict.policy]), original.revision.promised_inverse
    is_for_others = verdict.effect == Effect.ASK and verdict.policy.approvers_id not in (None, terms["approvers_id"])
    if is_for_others and inverse and inverse.is_agents:
        return replace(verdict, effect=Effect.DENY, why=OTHER_APPROVERS)
    why = sentences(ALWAYS_ASKS, verdict.why if verdict.effect == Effect.ASK else "")
    rule = verdict.rule if verdict.effect == Effect.ASK else None
    return Verdict(Effect.ASK, why, rule, Rule(**terms))


def _terms_of(original: Action) -> list[Policy]:
    """A call that an allowance passed has no terms of its own, so it has those of the approval behind that."""
    revision = original.revision
    if revision.effect != Effect.ALLOW or revision.rule_name:
        return [revision]
    allowed = Event.objects.filter(task=original.step.task_id, kind=Event.Kind.ALLOWED, actor__isnull=False)
    approvals = allowed.filter(step__action__tool=original.tool, step__action__lt=original.pk).values("step__action")
    return [*Revision.objects.filter(action__in=approvals).defer(*Revision.BULK).order_by("-id"), revision]


def _same_in_effect(proposal: Proposal, rulebook: Rulebook) -> Iterator[tuple[Call, Facts]]:
    """The call that made the change, with the undo's facts, and a call of a file tool for each file."""
    first, facts = Action.objects.get(pk=proposal.call.args["action"]), proposal.facts
    while first.undoes and restores(first):
        first = first.undoes
    call = gate.call_of(first)
    yield replace(call, args=first.revision.exact.judged_args), facts
    paths = sorted(facts.paths & facts.targets)
    for tool, kinds, rest in FILE_TOOLS:
        if does := facts.kinds & kinds:
            minds_which = any("args" in rule.condition for rule in rulebook.rules_for(tool))  # there may be thousands
            for path in paths if minds_which else paths[:1]:
                yield Call(tool, {"path": path, **rest}), replace(facts, kinds=does)
