"""A call with all that was found out about it before the gate: its facts, its preview and its destination."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import starmap
from typing import Any

from approvals.analysis import Call, Facts
from approvals.analysis.project import CURRENT_FOLDER, LINKS
from approvals.arguments import with_defaults
from approvals.concerns.concern import Concern
from approvals.encryption import encrypt
from approvals.inverse import Inverse, UndoOffer
from approvals.masking import NO_SCAN, Outline, Scan, masked, texts_in
from approvals.models import Revision
from approvals.phrases import Phrase, say, with_masks, wording_of
from approvals.scrutiny import Scrutiny
from approvals.sources.source import Source
from approvals.undoability import Undoability, promise_for
from approvals.values import fingerprint, storable

GROWTH = 1.1  # a busy table never stands still, and its approval must be able to hold
NEVER_COUNTED, CLASHING = "There is no count", "Rows that clash"  # how these caveats begin
Preview = Mapping[str, Any]


@dataclass(frozen=True)
class Destination:
    """The database, mail server, web host or MCP server that a call goes to."""

    kind: str
    name: str  # of its connection or server
    address: str  # for people, with no credential in it
    digest: str  # of every setting that decides where the call lands, and as whom

    def as_json(self) -> dict[str, str]:
        return asdict(self)


@dataclass(frozen=True)
class Breach:
    """Why a write must fail. Being told so tells its agent something of the rows that were read to find it out."""

    why: str
    read_args: Mapping[str, Any] | None = None  # of a call that would read those rows; None if it needed none
    read_facts: Facts = field(default_factory=Facts)


@dataclass(frozen=True)
class Stored:
    """A proposal in the form in which it is stored."""

    fields: Mapping[str, Any]  # of its revision
    annotations: Mapping[str, Any]  # masked
    outline: Outline
    phrases: list[str]  # our own sentences in a question or a preview, except any with a credential concealed


@dataclass(frozen=True)
class Proposal:
    """What a revision is made from.

    It keeps whatever is slow to work out about it, so that the work can be done before its task is locked.
    """

    call: Call
    facts: Facts
    schema: Mapping[str, Any] | None = None
    preview: Mapping[str, Any] | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    destination: Destination | None = None
    undo_gaps: Sequence[str] = ()  # what an undo would leave. Its facts say how much can be undone
    undo_offer: UndoOffer | None = None  # if its tool is an MCP server's, or its outside agent runs undos
    inverse: Inverse | None = None  # the call that would undo it then
    sources: Sequence[Source] | None = None  # None until they are worked out
    concerns: Sequence[Concern] | None = None
    based_on: Revision | None = None  # if it is a second look at a stored call, or a person's edit of one
    is_put_off: bool = False  # it is to be queued, so only its arguments have been checked
    problem: str = ""  # why it cannot run at all
    breach: Breach | None = None  # it becomes the problem if the rules let its agent be told
    is_analysed: bool = False  # the facts come from analysis, which heeds annotations, and not from a built-in tool
    is_overruled: bool = False  # an admin's override applies to its tool
    stays_in_task: bool = False  # its tool only writes to the task, and is given placeholders
    written: Mapping[str, Any] | None = None  # its arguments as written, if they name credentials by placeholder
    shown: Mapping[str, Any] | None = None  # its args, facts and preview with placeholders, if they hold credentials
    scan: Scan = field(default=NO_SCAN, repr=False)  # of its arguments, made before its task was locked
    # Each is under all that it depends on, such as the rules. A copy made with `replace` starts with none.
    findings: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def judged_call(self) -> Call:
        """The call as rules see it: with the defaults that its tool will apply. `call` is what is sent."""
        return completed(self.call, self.schema)

    @cached_property
    def stored(self) -> Stored:
        exact = {"args": self.call.args, "facts": self.facts.as_json(), "preview": storable(self.preview)}
        hints = dict(self.call.annotations)  # a coding agent sends the text that it overwrites among them
        shown_hints = masked(hints)
        sealed = encrypt(exact | {"annotations": hints}) if self.shown or shown_hints != hints else ""
        phrases = (text for text in texts_in([self.call.args, self.preview]) if isinstance(text, Phrase))
        gaps = [[gap, wording_of(gap)] for gap in self.undoability.gaps] or None
        return Stored(
            {**(self.shown or exact), "sealed": sealed, "fingerprint": self.fingerprint, "undo_gaps": gaps},
            shown_hints,
            Outline.of((self.shown or exact)["args"], self.call.args),
            [phrase for phrase in phrases if not self.shown or phrase in texts_in(self.shown)],
        )

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the call. It is the same whether or not a default is spelled out."""
        return fingerprint(self.call.tool, self.judged_call.args)

    @property
    def undoability(self) -> Undoability:
        return promise_for(self.facts, Undoability(self.facts.recorded, tuple(self.undo_gaps)))

    def promising(self, claimed: Undoability | None) -> "Proposal":
        """The proposal with what its tool says that it will record for an undo."""
        promise = promise_for(self.facts, claimed)
        if self.facts.changes_nothing:
            return self
        facts = replace(self.facts, recorded=promise.extent)
        return replace(self, facts=facts, undo_gaps=tuple(map(with_masks, promise.gaps)))

    @property
    def scrutiny(self) -> Scrutiny | None:
        return None if self.sources is None else Scrutiny(self.sources, self.concerns or ())

    @property
    def trusted_call(self) -> Call:
        return without_hints(self.judged_call) if self.is_overruled else self.judged_call

    @property
    def is_repeatable(self) -> bool:
        return self.facts.read_only or self.trusted_call.annotations.get("idempotentHint") is True


def completed(call: Call, schema: Mapping[str, Any] | None) -> Call:
    return replace(call, args=with_defaults(call.args, schema))


def without_hints(call: Call) -> Call:
    """The call without what its tool says of itself. What says where its paths lead stays."""
    kept = {name: value for name, value in call.annotations.items() if name in (LINKS, CURRENT_FOLDER)}
    return replace(call, annotations=kept)


def preview_drift(approved: Preview, now: Preview | None) -> str:
    """How the call's effect now differs from the preview that was approved, or ""."""
    now = now or {}
    if approved.get("kind") != "sql" or now.get("kind") != "sql":
        return "" if approved == now else say("What it would change is no longer what was approved.")
    is_bare = "changes" not in approved  # it was stored when a preview had one count and no cells
    if is_bare and "changes" in now and any(note.startswith(NEVER_COUNTED) for note in approved["uncounted"]):
        return ""
    pairs = list(zip(approved.get("changes", []), now.get("changes", []), strict=False))
    is_alike = bool(pairs) and len(approved["changes"]) == len(now["changes"])
    for shown, found in pairs if is_alike else [(approved, now)]:
        if drift := _count_drift(shown, found):
            return drift
    seen, rows = approved["sample"]["rows"], now["sample"]["rows"]
    if is_bare and seen and "changes" in now:  # a column of a query may have been named otherwise
        rows = [dict(zip(approved["sample"]["columns"], row.values(), strict=False)) for row in rows]
        seen = [{name: row[name] for name in rows[0]} for row in seen] if rows else seen
    if _are_others(seen, rows, approved["count"]) or (not seen and any(starmap(_reaches_others, pairs))):
        return say("It would now affect other rows than those that were shown.")
    is_counted = any(one["count"] is not None for one in [now, *now.get("changes", [])])
    was_vague = is_bare and any(note.startswith(CLASHING) for note in approved["uncounted"])
    if is_counted and not was_vague and set(now["uncounted"]) - set(approved["uncounted"]):
        return say("It now has further effects that cannot be counted.")
    return ""


def _count_drift(approved: Preview, now: Preview) -> str:
    before, after = approved["count"], now["count"]
    if before is not None and after is None:
        return say("It was approved for {before} rows, and now they cannot be counted.", before=f"{before:,}")
    if before is None and after:
        return say("It was approved with no count, and would now affect {after}.", after=f"{after:,}")
    if after and after > before * GROWTH:
        counts = {"before": f"{before:,}", "after": f"{after:,}"}
        return say("It was approved for {before} rows, and would now affect {after}.", **counts)
    before, after = approved.get("existing"), now.get("existing")
    if before is not None and after and after > before * GROWTH:
        counts = {"before": f"{before:,}", "after": f"{after:,}"}
        return say("It was approved to change {before} rows that exist, and would now change {after}.", **counts)
    return ""


def _are_others(seen: Sequence[Any], found: Sequence[Any], count: int | None) -> bool:
    is_new = [row not in seen for row in found]
    return any(is_new) and (count == len(seen) or all(is_new))


def _reaches_others(approved: Preview, now: Preview) -> bool:
    """Goes by the old values alone, as a new one may differ at every look."""
    seen, found = (
        [row["old"] for part in one["parts"] for row in part["rows"] if row["old"]] for one in (approved, now)
    )
    return bool(seen) and now["is_exact"] and _are_others(seen, found, approved["existing"])
