"""The one edit that an undo takes: which of its conflicts to overwrite. Each has a checkbox on the card."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext as _

from approvals.proposal import Proposal
from taskagent.pages.inbox.card import Card
from taskagent.pages.inbox.editor import Editor
from taskagent.tasks.engine.undo.state import count_in
from taskagent.tasks.engine.undo.tool import PICKED
from taskagent.tools.undo.record import Fate


class Picks(Editor):
    """`ticked` has the ids of the ticked boxes. By default they are those that the card's revision has picked."""

    def __init__(self, card: Card, ticked: Collection[str] | None = None, *, as_json: bool = False) -> None:
        forms.Form.__init__(self)
        self.card, self.as_json = card, False
        self.stored: list[str] = list(card.revision.exact.args.get(PICKED, ()))
        self.offered = {entry.item.id for entry in card.undo_plan.conflicts.entries}
        self.ticked = self.offered.intersection(self.stored) if ticked is None else set(ticked)

    @classmethod
    def sent(cls, card: Card, data: QueryDict) -> "Picks":
        return cls(card, data.getlist("pick"))

    @property
    def is_changed(self) -> bool:
        return bool(self._added or self._removed)

    @property
    def typed(self) -> list[tuple[str, Any]]:
        return [(_("Conflicts picked"), len(self.ticked))] if self.is_changed else []

    def exact_args(self) -> dict[str, Any]:
        """A pick that has no box, such as one made through the API, stays."""
        args, removed = dict(self.card.revision.exact.args), self._removed
        picked = [*(one for one in self.stored if one not in removed), *sorted(self._added)]
        return args | {PICKED: picked} if self.is_changed else args

    def require_fit(self, proposal: Proposal) -> None:
        """A pick lapses if its row or file changes again, and the undo must not then be approved without it."""
        before, after = (count_in(one.preview, Fate.OVERWRITTEN) for one in (self.card.revision, proposal))
        if not proposal.problem and after < before + len(self._added) - len(self._removed):
            words = _("Nothing was decided. Something that you picked has changed again, or cannot be restored.")
            raise ValidationError(words)

    def redrawn(self, card: Card, show: str) -> "Picks":
        fresh = Picks(card)
        carried = (fresh.ticked | self._added) - self._removed
        return fresh if show == "discard" else Picks(card, carried & fresh.offered)

    @property
    def _added(self) -> set[str]:
        return self.ticked.difference(self.stored)

    @property
    def _removed(self) -> set[str]:
        return self.offered.intersection(self.stored) - self.ticked
