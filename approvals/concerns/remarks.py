"""What is worth knowing about a call, and no reason to doubt it."""

from dataclasses import dataclass

from approvals.concerns.concern import quoted
from approvals.concerns.situation import mentions
from approvals.models import Action, Revision
from approvals.phrases import say
from approvals.sources.source import Origin, Shape, Source

SEARCHED = 200  # the latest calls of the tool that people decided
MAX_REMARKS = 3


@dataclass(frozen=True)
class Remark:
    text: str
    path: str


def remarks_about(revision: Revision) -> list[Remark]:
    """A remark for each recipient that has a good source, but that no call approved lately went to."""
    doubted = {one["path"] for one in revision.concerns or []}
    sources = [Source.from_json(one) for one in revision.sources or [] if one["is_target"]]
    recipients = [one for one in sources if one.shape == Shape.ADDRESS and one.path not in doubted]
    recipients = [one for one in recipients if one.origin not in (Origin.TEXT, Origin.NONE)]
    if not recipients or not (approved := _approved_targets(revision.action)):
        return []
    new = (one for one in recipients if not mentions(approved, one.value))
    return [Remark(_new_recipient(one), one.path) for one in new][:MAX_REMARKS]


def _approved_targets(action: Action) -> str:
    decided = Action.objects.filter(tool=action.tool, decided_at__isnull=False, undone="").exclude(pk=action.pk)
    latest = list(decided.order_by("-decided_at").values_list("pk", flat=True)[:SEARCHED])
    approved = Revision.objects.filter(action__in=latest, decisions__approved=True, decisions__is_taken_back=False)
    rows = approved.exclude(action__status=Action.Status.REJECTED).values_list("facts", "sources")
    return " ".join(
        target
        for facts, sources in rows
        for target in [*facts["targets"], *(one["value"] for one in sources or [] if one["is_target"])]
    )


def _new_recipient(source: Source) -> str:
    value = quoted(source.value, source.path)
    if source.origin == Origin.FIELD:
        return say("{value} is a new recipient for this tool. It comes from a record.", value=value)
    if source.origin == Origin.GOAL:
        return say("{value} is a new recipient for this tool. It comes from the goal.", value=value)
    return say("{value} is a new recipient for this tool.", value=value)
