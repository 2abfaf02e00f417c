"""Lays out an undo for its card: the counts, the conflicts, and the rows, files and commits that it puts back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from approvals.masking import masked
from approvals.models import Action
from approvals.phrases import for_reader
from taskagent.pages.inbox.sql_changes import Cell, Column, Grid
from taskagent.tasks.backlog import grouped
from taskagent.tasks.engine.undo.records import items_of
from taskagent.tasks.engine.undo.state import WRITTEN, count_in, notes_of, plan_of
from taskagent.tasks.engine.undo.tally import tally
from taskagent.tasks.models import Step
from taskagent.tools.undo.record import Fate, Item

SAME = Cell(state="same")


@dataclass(frozen=True)
class Entry:
    """One item, masked."""

    item: Item

    @property
    def label(self) -> str:
        return str(masked(self.item.label))

    @property
    def diff(self) -> str:
        """With the two lines that name the file, which a change of its mode alone comes without."""
        diff = str(masked(self.item.diff))
        return diff if not diff or diff.startswith("---") else f"---\n+++\n{diff}"

    @property
    def why(self) -> str:
        return str(masked(for_reader(self.item.why)))

    @property
    def fits_a_grid(self) -> bool:
        return bool(self.item.cells) and not self.item.why

    @cached_property
    def cells(self) -> dict[str, tuple[Cell, Cell]]:
        """Each column's value before the undo and after it."""
        now, after = (masked({cell[0]: cell[side] for cell in self.item.cells}) for side in (1, 2))
        is_update = self.item.verb == "update"
        return {name: (Cell(now[name], is_replaced=is_update), Cell(after[name])) for name in now}


@dataclass(frozen=True)
class Listing:
    """The items of some fates. `count` is how many there are, which may be more than were kept to be shown."""

    entries: Sequence[Entry]
    count: int

    @property
    def unshown(self) -> int:
        return max(self.count - len(self.entries), 0)

    @property
    def grids(self) -> list[tuple[str, Grid]]:
        """The rows, with their table's name. There is a grid for each thing that is done to a table."""
        rows = (entry for entry in self.entries if entry.fits_a_grid)
        return [(alike[0].item.group, _grid(alike)) for alike in grouped(rows, lambda one: _place_of(one.item))]

    @property
    def others(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.fits_a_grid]


@dataclass
class UndoPlan:
    """Of the latest revision of a call of `undo`."""

    step: Step

    @property
    def is_done(self) -> bool:
        return self.step.action.status == Action.Status.SUCCEEDED

    @property
    def groups(self) -> list[tuple[str, list[str]]]:
        """Each table's name, or "" for files, with its counts in words."""
        return [(group, tally(self.step.action, counts)) for group, counts in self._preview.get("counts", {}).items()]

    @property
    def notes(self) -> list[str]:
        return list(map(for_reader, notes_of(self.step.action)))

    @property
    def writes_nothing(self) -> bool:
        return not count_in(self._preview, *WRITTEN)

    @property
    def has_expired(self) -> bool:
        return self._items is None

    @cached_property
    def conflicts(self) -> Listing:
        """Whether they are picked or not."""
        return self._listing(Fate.CONFLICT, Fate.OVERWRITTEN)

    @cached_property
    def blocked(self) -> Listing:
        return self._listing(Fate.BLOCKED)

    @cached_property
    def restored(self) -> Listing:
        return self._listing(Fate.RESTORED)

    @property
    def _preview(self) -> dict[str, Any]:
        return dict(plan_of(self.step.action))

    @cached_property
    def _items(self) -> list[Item] | None:
        return items_of(self.step)

    def _listing(self, *fates: Fate) -> Listing:
        entries = [Entry(item) for item in self._items or () if item.fate in fates]
        return Listing(entries, count_in(self._preview, *fates))


def _place_of(item: Item) -> tuple[str, str]:
    return item.group, item.verb


def _grid(rows: Sequence[Entry]) -> Grid:
    """A whole row has its key among its cells. An updated one has only the cells that change."""
    verb = rows[0].item.verb
    columns = [Column(_("Row"), "key", [Cell(row.label) for row in rows])] if verb == "update" else []
    for name in dict.fromkeys(name for row in rows for name in row.cells):
        now, after = zip(*(row.cells.get(name, (SAME, SAME)) for row in rows), strict=True)
        if verb == "update":
            columns += [Column(name, "before", now), Column(name, "after", after)]
        else:
            columns.append(Column(name, "", now if verb == "delete" else after))
    return Grid(verb, len(rows), None, columns)
