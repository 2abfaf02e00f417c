"""Adds to a concern what the earlier action that it cites has to say.

That is read when the concern is shown, and never stored with it, so that it goes when that action's task is purged.
"""

from dataclasses import replace

from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.situation import values_in, without_indices
from approvals.models import Action, Revision
from approvals.phrases import say, sentences

LONGEST_REASON = 200


def explained(revision: Revision) -> list[Concern]:
    """Its concerns, for those who may see every task."""
    concerns = [Concern.from_json(one) for one in revision.concerns or []]
    cited = {one.action for one in concerns if one.action}
    actions = Action.objects.only("status", "comment", "undone").in_bulk(cited) if cited else {}
    return [_with_quotation(one, actions.get(one.action or 0)) for one in concerns]


def _with_quotation(concern: Concern, action: Action | None) -> Concern:
    if action is None:
        return replace(concern, action=None)
    return replace(concern, text=sentences(concern.text, _quotation(concern, action)))


def _quotation(concern: Concern, action: Action) -> str:
    if concern.kind == ConcernKind.REJECTED_BEFORE and action.comment and not action.undone:
        return say("The reason given: “{reason}”", reason=quoted(action.comment, room=LONGEST_REASON))
    if concern.kind == ConcernKind.UNUSUAL:
        values = values_in(action.revision.args)
        alike = [value for path, value in values.items() if without_indices(path) == without_indices(concern.path)]
        if alike:
            return say("One of them had “{value}”.", value=quoted(values.get(concern.path, alike[0]), concern.path))
    return ""
