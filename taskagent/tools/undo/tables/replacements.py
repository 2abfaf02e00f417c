"""Compares each recorded table with the present one, which says what an undo would do to it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from approvals.phrases import say
from taskagent.tools.connections.database import Place
from taskagent.tools.undo.record import Fate, keyed_digest
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row
from taskagent.tools.undo.tables.catalogues.catalogue import Catalogue, Inexact, orphans_of
from taskagent.tools.undo.tables.snapshot import Entry, Reference, Snapshot, place_of, snapshot_of


@dataclass(eq=False)
class Replacement:
    """What it takes to put one table back: the present one is dropped, and the earlier one is made."""

    place: Place
    label: str
    goal: Snapshot | None
    shape: Shape | None = None  # of the present one
    now: Snapshot | None = None
    fate: Fate = Fate.RESTORED
    why: str = ""

    @property
    def is_written(self) -> bool:
        return self.fate in (Fate.RESTORED, Fate.OVERWRITTEN)

    @property
    def id(self) -> str:
        return keyed_digest([self.place, digest_of(self.now)])

    def block(self, why: str) -> None:
        self.fate, self.why = Fate.BLOCKED, why


def digest_of(snapshot: Snapshot | None) -> str | None:
    return snapshot["digest"] if snapshot else None


def compare(
    catalogue: Catalogue, entries: Sequence[Entry], picked: Collection[str], refilled: Collection[Place]
) -> list[Replacement]:
    """`refilled` has the tables whose rows the same undo puts back."""
    places = {place_of(entry["place"]) for entry in entries}
    tables = [_compare(catalogue, entry, places, picked) for entry in entries]
    while True:  # a table that stays as it is may hold up others
        written = {table.place: table for table in tables if table.is_written}
        blocked = [
            (one, why) for one in written.values() for why in _hindrances(catalogue, one, written, places, refilled)
        ]
        if not blocked:
            return tables
        for table, why in blocked:
            table.block(why)


def _compare(catalogue: Catalogue, entry: Entry, places: Collection[Place], picked: Collection[str]) -> Replacement:
    place = place_of(entry["place"])
    table = Replacement(place, entry["label"], entry["before"], catalogue.access.shape(*place))
    try:
        if table.shape:
            table.now = snapshot_of(catalogue, table.shape, places)
            if broken := next(catalogue.broken_references(table.shape), ""):
                raise Inexact(broken)
        elif table.goal and catalogue.is_taken(place):
            table.block(say("Something that is not a table has its name."))
            return table
    except Inexact as why:
        table.block(
            say("The table that has its name could not be brought back if it were dropped. {why}", why=why.args[0])
        )
        return table
    if digest_of(table.now) == digest_of(table.goal):
        table.fate = Fate.UNCHANGED
    elif digest_of(table.now) != entry["after"]:
        table.fate, table.why = Fate.OVERWRITTEN if table.id in picked else Fate.CONFLICT, _change_since(table, entry)
    return table


def _change_since(table: Replacement, entry: Entry) -> str:
    if not table.now:
        return say("It has been dropped since.")
    return say("It has been changed since.") if entry["after"] else say("Another table has been made under its name.")


def _hindrances(
    catalogue: Catalogue,
    table: Replacement,
    written: dict[Place, Replacement],
    recorded: Collection[Place],
    refilled: Collection[Place],
) -> Iterator[str]:
    for key in table.shape.children if table.shape else ():
        if key.child in recorded and key.child not in written:
            yield say("Something else depends on it: {name}.", name=key.label)
    for reference in table.goal["references"] if table.goal else ():
        parent = place_of(reference["parent"])
        if parent not in written and table.goal:
            yield from _missing_parents(catalogue, reference, [] if parent in refilled else table.goal["rows"])


def _missing_parents(catalogue: Catalogue, reference: Reference, rows: Sequence[Row]) -> Iterator[str]:
    parent = catalogue.access.shape(*reference["parent"])
    if parent and ("select" in parent.denied or parent.hides_rows):
        return  # the database will tell
    if not (parent and parent.places.keys() >= set(reference["columns"])):
        yield say("It refers to {table}, which is missing.", table=reference["parent"][1])
        return
    referred = {tuple(row[position] for position in reference["positions"]) for row in rows}
    values = [one for one in referred if None not in one]
    if len({place for place, _row in catalogue.access.matching(parent, reference["columns"], values)}) < len(values):
        yield orphans_of(parent.label)
