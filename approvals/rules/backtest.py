"""What a draft of the rules would change: for past calls, and in the terms on which it asks."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from approvals.analysis import Call, Facts
from approvals.analysis.facts import WIDTH_FACTS, Extent, Width
from approvals.conditions import names_compared, tests_undo
from approvals.models import Action, Decision, Effect, Revision, Rule
from approvals.phrases import for_reader
from approvals.proposal import without_hints
from approvals.rules.examples import example_call, lines_of
from approvals.rules.files import stamp_of
from approvals.rules.prose import minds_prose
from approvals.rules.rulebook import Rulebook, Verdict, inherit
from approvals.rules.shipped import rule_text
from approvals.scrutiny import Scrutiny
from approvals.values import fingerprint
from approvals.width import width_of

MAX_EXAMPLES = 200
LIMIT = 1000  # each of the latest calls, the latest rejections, edits and undos
QUESTION_TOOL = "ask_person"


@dataclass(frozen=True)
class Easing:
    """A case in which the draft asks on easier terms than today's rules."""

    rule: Rule  # the one that decides in the draft
    why: str = ""
    example: str = ""
    before: Verdict | None = None
    after: Verdict | None = None


@dataclass(frozen=True)
class Replay:
    revision: Revision
    objection: str  # "rejected", "edited", "undone" or nothing
    before: Verdict
    after: Verdict

    @property
    def differs(self) -> bool:
        if self.before.effect == self.after.effect == Effect.ASK:
            return self.before.policy.terms() != self.after.policy.terms()
        return self.before.effect != self.after.effect


@dataclass
class Backtest:
    draft: list[Rule]
    looked_at: int = 0
    unscrutinised: int = 0  # the calls whose sources and concerns would matter, and were never worked out
    unpromised: int = 0  # those for which `facts.undo` would matter, and that were stored without it
    let_through: list[Replay] = field(default_factory=list)  # calls that people rejected, edited or undid
    others: list[Replay] = field(default_factory=list)
    easings: list[Easing] = field(default_factory=list)

    @property
    def needs_confirmation(self) -> bool:
        return bool(self.let_through or self.easings)

    @property
    def changed(self) -> int:
        return len({replay.revision.action_id for replay in (*self.let_through, *self.others)})

    @property
    def confirmation(self) -> str:
        """The token that a form sends back to confirm. It is valid only for this draft and these warnings."""
        revisions = [replay.revision.pk for replay in self.let_through]
        return fingerprint(stamp_of(*self.draft), {"revisions": revisions, "easings": len(self.easings)})


def backtest(draft: list[Rule]) -> Backtest:
    result, current = replay_calls(draft, past_calls()), Rulebook.current()
    result.easings = _easings(current, current.redrafted(draft))
    return result


def replay_calls(draft: list[Rule], calls: Iterable[tuple[Revision, str]]) -> Backtest:
    """Finds the calls for which the draft differs from today's rules, whichever rules first decided them."""
    current, result, actions = Rulebook.current(), Backtest(draft), set()
    drafted = current.redrafted(draft)
    for revision, objection in calls:
        actions.add(revision.action_id)
        replay = Replay(revision, objection, reclassify(current, revision), reclassify(drafted, revision))
        result.unscrutinised += revision.sources is None and _needs_scrutiny(drafted, replay)
        result.unpromised += _needs_promise(drafted, replay)
        if replay.differs:
            is_grave = objection and replay.after.effect == Effect.ALLOW
            (result.let_through if is_grave else result.others).append(replay)
    result.looked_at = len(actions)
    return result


def reclassify(rulebook: Rulebook, revision: Revision) -> Verdict:
    return rulebook.classify(call_in(revision), facts_in(revision), revision.action.context, Scrutiny.of(revision))


def facts_in(revision: Revision) -> dict[str, Any]:
    """Its facts. A SQL write whose count is only in its preview is given that, as the same call would be today."""
    facts: dict[str, Any] = {"undo": revision.undoability.extent.value, **revision.exact.facts}
    if revision.action.tool != "sql" or facts["read_only"] or not facts.keys().isdisjoint(WIDTH_FACTS):
        return facts
    return facts | (width_of(revision.preview) or Width()).as_json()


def call_in(revision: Revision) -> Call:
    action = revision.action
    call = Call(action.tool, revision.exact.judged_args, annotations=action.annotations, cwd=action.cwd)
    return without_hints(call) if revision.is_overruled else call


def ruled_revisions() -> QuerySet[Revision]:
    """The revisions that rules decided, newest first: not questions, undos or calls that could not be made."""
    unrunnable = Q(effect=Effect.DENY, action__status=Action.Status.FAILED)
    revisions = Revision.objects.exclude(action__tool=QUESTION_TOOL).exclude(unrunnable).select_related("action")
    revisions = revisions.filter(action__undoes=None)
    return revisions.defer("preview", "action__result", "action__description").order_by("-pk")


def objections() -> dict[int, str]:
    """The latest "rejected", "edited" and "undone" revisions by id, fetched apart so that none is crowded out."""
    rejected = Decision.objects.filter(approved=False).exclude(revision__action__tool=QUESTION_TOOL).order_by("-pk")
    edits = Revision.objects.filter(author__isnull=False).order_by("-pk")
    replaced = Exists(edits.filter(action=OuterRef("action"), number=OuterRef("number") + 1))
    edited = Revision.objects.filter(replaced, action__in=list(edits.values_list("action", flat=True)[:LIMIT]))
    undone = Action.objects.exclude(undone="").order_by("-pk").values("pk")[:LIMIT]
    as_run = Revision.objects.filter(action__in=undone).order_by().values("action").annotate(last=Max("pk"))
    return {
        **dict.fromkeys(edited.values_list("pk", flat=True), "edited"),
        **dict.fromkeys(rejected.values_list("revision", flat=True)[:LIMIT], "rejected"),
        **dict.fromkeys(as_run.values_list("last", flat=True), "undone"),
    }


def past_calls() -> Iterator[tuple[Revision, str]]:
    objected = objections()
    latest = ruled_revisions().filter(number=1).values_list("pk", flat=True)[:LIMIT]
    for revision in ruled_revisions().filter(pk__in={*objected, *latest}).iterator(chunk_size=100):
        yield revision, objected.get(revision.pk, "")


def _needs_scrutiny(draft: Rulebook, replay: Replay) -> bool:
    revision, rule = replay.revision, replay.after.rule
    if replay.after.effect == Effect.ALLOW and rule and minds_prose(rule, revision.facts["kinds"]):
        return True
    if not draft.tests_scrutiny(revision.action.tool):
        return False
    return draft.classify(call_in(revision), facts_in(revision), revision.action.context, None).why != replay.after.why


def _needs_promise(draft: Rulebook, replay: Replay) -> bool:
    """Whether the call would go otherwise if it could be undone, as the same call today perhaps could."""
    revision = replay.revision
    if "undo" in revision.facts or Facts.from_json(revision.facts).has_fixed_undo:
        return False
    if not any(tests_undo(rule.condition) for rule in draft.rules_for(revision.action.tool)):
        return False
    facts = facts_in(revision) | {"undo": Extent.WHOLLY.value}
    undoable = draft.classify(call_in(revision), facts, revision.action.context, Scrutiny.of(revision))
    return (undoable.effect, undoable.rule_name) != (replay.after.effect, replay.after.rule_name)


def _easings(current: Rulebook, draft: Rulebook) -> list[Easing]:
    """Where the draft asks on easier terms. Rules that allow are left out, since their effect is obvious."""
    stored = {rule.pk: rule for rule in current.rules}
    edits = (one for rule in draft.rules if rule.pk in stored for one in _eased_by_edit(stored[rule.pk], rule))
    return [*edits, *_eased_by_order(current, draft), *_eased_examples(current, draft)]


def _eased_by_edit(stored: Rule, rule: Rule) -> Iterator[Easing]:
    if Effect.ALLOW in (stored.effect, rule.effect):
        return
    if _is_eased(Verdict.by(stored), Verdict.by(rule)):
        yield Easing(rule, before=Verdict.by(stored), after=Verdict.by(rule))
    if dropped := names_compared(stored.condition) - names_compared(rule.condition):
        yield Easing(rule, _("It no longer names %(names)s.") % {"names": ", ".join(sorted(dropped))})


def _eased_by_order(current: Rulebook, draft: Rulebook) -> Iterator[Easing]:
    """Rules that now come before stricter ones. Any two that may share a tool are assumed to overlap."""
    places = {rule.pk: place for place, rule in enumerate(current.rules)}
    for index, rule in enumerate(draft.rules):
        if rule.effect != Effect.ASK:
            continue
        below = [one for one in draft.rules[index + 1 :] if one.pk in places]
        if rule.pk in places and _reach(rule) == _reach(current.rules[places[rule.pk]]):
            below = [one for one in below if places[one.pk] < places[rule.pk]]
        if names := [
            f"“{for_reader(rule_text(one.name))}”"
            for one in below
            if _may_overlap(rule.tool, one.tool) and _eases(rule, one)
        ]:
            words = _("Where both match a call, it decides in place of these stricter rules: %(rules)s.")
            yield Easing(rule, words % {"rules": ", ".join(names)})


def _eased_examples(current: Rulebook, draft: Rulebook) -> Iterator[Easing]:
    guards = (rule for rule in current.rules if rule.effect != Effect.ALLOW)
    for line in islice(dict.fromkeys(line for rule in guards for line in lines_of(rule.must_match)), MAX_EXAMPLES):
        with suppress(ValidationError):
            example = example_call(line)
            before, after = current.classify(*example), draft.classify(*example)
            if _is_eased(before, after):
                yield Easing(after.rule or before.rule or Rule(), example=line, before=before, after=after)


def _is_eased(before: Verdict, after: Verdict) -> bool:
    if after.effect != Effect.ASK or before.effect == Effect.ALLOW:
        return False
    return before.effect == Effect.DENY or before.policy.demands_more_than(after.policy)


def _eases(rule: Rule, below: Rule) -> bool:
    return _is_eased(Verdict.by(below), Verdict(Effect.ASK, "", policy=inherit(rule, below)))


def _reach(rule: Rule) -> tuple[object, ...]:
    return rule.tool, rule.condition, rule.effect, rule.risk, rule.approvers_id, rule.stands_alone


def _may_overlap(pattern: str, other: str) -> bool:
    start, other_start = ("".join(takewhile(lambda letter: letter not in "*?[", one)) for one in (pattern, other))
    if start == pattern or other_start == other:
        return fnmatchcase(pattern, other) or fnmatchcase(other, pattern)
    return start.startswith(other_start) or other_start.startswith(start)
