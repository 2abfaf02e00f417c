"""Replays past actions, with the facts and contexts that they had, against a draft of the rules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.analysis import Call
from approvals.models import Action, Decision, Effect, Revision, Rule
from approvals.proposal import without_hints
from approvals.rule_easing import Easing, easings
from approvals.rule_entries import stamp_of
from approvals.rulebook import Rulebook, Verdict
from approvals.values import fingerprint

LIMIT = 1000  # each of the latest calls, the latest rejections and the latest edits
QUESTION_TOOL = "ask_person"


@dataclass(frozen=True)
class Replay:
    revision: Revision
    objection: str  # "rejected", "edited" or nothing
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
    let_through: list[Replay] = field(default_factory=list)  # calls that people rejected or edited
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
        """What to send back to go ahead. It is good for this draft and these warnings only."""
        revisions = [replay.revision.pk for replay in self.let_through]
        return fingerprint(stamp_of(*self.draft), {"revisions": revisions, "easings": len(self.easings)})


def backtest(draft: list[Rule]) -> Backtest:
    result, current = replay_calls(draft, past_calls()), Rulebook.current()
    result.easings = easings(current, current.redrafted(draft))
    return result


def replay_calls(draft: list[Rule], calls: Iterable[tuple[Revision, str]]) -> Backtest:
    """The draft is compared with today's rules, so that earlier changes are not put down to it."""
    current, result, actions = Rulebook.current(), Backtest(draft), set()
    drafted = current.redrafted(draft)
    for revision, objection in calls:
        actions.add(revision.action_id)
        replay = Replay(revision, objection, reclassify(current, revision), reclassify(drafted, revision))
        if replay.differs:
            is_grave = objection and replay.after.effect == Effect.ALLOW
            (result.let_through if is_grave else result.others).append(replay)
    result.looked_at = len(actions)
    return result


def reclassify(rulebook: Rulebook, revision: Revision) -> Verdict:
    return rulebook.classify(call_in(revision), revision.exact.facts, revision.action.context)


def call_in(revision: Revision) -> Call:
    action = revision.action
    call = Call(action.tool, revision.exact.judged_args, annotations=action.annotations, cwd=action.cwd)
    return without_hints(call) if revision.is_overruled else call


def ruled_revisions() -> QuerySet[Revision]:
    """Newest first. No rule has a say in a question, or in a call that could not be made."""
    unrunnable = Q(effect=Effect.DENY, action__status=Action.Status.FAILED)
    revisions = Revision.objects.exclude(action__tool=QUESTION_TOOL).exclude(unrunnable).select_related("action")
    return revisions.defer("preview", "action__result", "action__description").order_by("-pk")


def objections() -> dict[int, str]:
    """By revision. They are found apart from other calls, so that a flood of reads cannot push them out of sight."""
    rejected = Decision.objects.filter(approved=False).exclude(revision__action__tool=QUESTION_TOOL).order_by("-pk")
    edits = Revision.objects.filter(author__isnull=False).order_by("-pk")
    replaced = Exists(edits.filter(action=OuterRef("action"), number=OuterRef("number") + 1))
    edited = Revision.objects.filter(replaced, action__in=list(edits.values_list("action", flat=True)[:LIMIT]))
    return dict.fromkeys(edited.values_list("pk", flat=True), "edited") | dict.fromkeys(
        rejected.values_list("revision", flat=True)[:LIMIT], "rejected"
    )


def past_calls() -> Iterator[tuple[Revision, str]]:
    objected = objections()
    latest = ruled_revisions().filter(number=1).values_list("pk", flat=True)[:LIMIT]
    for revision in ruled_revisions().filter(pk__in={*objected, *latest}).iterator(chunk_size=100):
        yield revision, objected.get(revision.pk, "")
