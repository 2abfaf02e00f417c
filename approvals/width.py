"""How many rows a SQL write changes, as its preview says, and the bound that an approval of that preview sets."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from approvals.analysis.facts import Width
from approvals.phrases import say
from approvals.proposal import GROWTH, Preview

Change = Mapping[str, Any]
Counts = Mapping[int, int]  # rows, by a change's place in `changes_in`
ADDING = ("insert", "upsert", "merge")  # their rows need not have been in the table


def changes_in(preview: Preview | None) -> list[Change]:
    """The changes that a SQL preview lists. One that lists none is of a single statement."""
    if not preview or preview.get("kind") != "sql":
        return []
    whole = {"statement": 0, "verb": "", "existing": preview["count"], "is_reported": True}
    return list(preview.get("changes") or [whole | {name: preview.get(name) for name in ("table", "count", "total")}])


def counts_in(preview: Preview | None) -> dict[int, int]:
    return {place: one["count"] for place, one in enumerate(changes_in(preview)) if one["count"] is not None}


def width_of(preview: Preview | None) -> Width | None:
    changes, counts = changes_in(preview), counts_in(preview)
    if not counts:
        return None
    if len(counts) < len(changes):
        return Width(rows_at_least=sum(counts.values()))
    return Width(sum(counts.values()), _greatest_share(changes))


def outgrown(approved: Preview | None, found: Counts) -> list[int]:
    """The places of the changes that have grown by more than an approval allows."""
    return [place for place, count in counts_in(approved).items() if found.get(place, 0) > count * GROWTH]


def with_counts(preview: Preview, found: Counts) -> dict[str, Any]:
    """The preview with these figures in place of its own."""
    changes = [_recounted(one, found[at]) if at in found else one for at, one in enumerate(changes_in(preview))]
    updated = {**preview, "changes": changes} if preview.get("changes") else dict(preview)
    if preview["count"] is not None:
        updated["count"] = sum(one["count"] or 0 for one in changes)
    if preview.get("total") is not None:
        updated["total"] = max(preview["total"], *(one["total"] or 0 for one in changes))
    return updated


def raised_to(preview: Preview, found: Counts) -> dict[str, Any]:
    """The preview with those of the figures that are above its own."""
    return with_counts(preview, {at: found[at] for at, count in counts_in(preview).items() if found.get(at, 0) > count})


def tried_counts(preview: Preview | None) -> dict[int, int]:
    """The figures that the database gave for a write that was rolled back, where reading had found fewer."""
    return {place: one["count"] for place, one in enumerate(changes_in(preview)) if one.get("is_tried")}


def _recounted(change: Change, count: int) -> Change:
    notes = [say("This is the count that the database gave when it was tried. Any rows shown were found by reading.")]
    existing, total = change["existing"], change["total"]
    if change["verb"] not in ADDING:
        existing, total = count, None if total is None else max(total, count)
    elif change["verb"] != "insert" and existing is not None and count > change["count"]:
        existing = min(existing + count - change["count"], count if total is None else total)
        notes.append(say("The database does not say which of them were new, so the share may be too high."))
    notes = list(dict.fromkeys([*change.get("notes", []), *notes]))
    return {**change, "count": count, "existing": existing, "total": total, "notes": notes, "is_tried": True}


def _greatest_share(changes: list[Change]) -> float | None:
    shares: dict[str, float] = defaultdict(float)
    for one in changes:
        if one["existing"] is None or (one["existing"] and one["total"] is None):
            return None
        shares[one["table"].lower()] += one["existing"] and one["existing"] / max(one["total"], one["existing"])
    return min(1.0, max(shares.values()))
