"""The one edit that an undo takes: which of its conflicts to overwrite. Each has a checkbox on the card."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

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
        """A stored pick with no box has lapsed, unless a program has picked more than the card can list."""
        revision, listed = self.card.revision, self.offered.intersection(self.stored)
        has_unlisted = count_in(revision.preview, Fate.OVERWRITTEN) > len(listed)
        picked = self.ticked.union(set(self.stored) - listed if has_unlisted else ())
        return dict(revision.exact.args) | ({PICKED: sorted(picked)} if self.is_changed else {})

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
