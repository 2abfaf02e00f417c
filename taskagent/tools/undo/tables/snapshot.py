"""A whole table as JSON, and the record of a call that drops or makes tables.

    {"connection": name, "rows": the record of the call's changes to other tables, or null,
     "tables": [{"place": [schema, name], "label": …, "before": a Snapshot, "after": a digest}]}

`before` is null for a table that an undo made, and `after` for one that was dropped.
"""

import hashlib
import json
from collections.abc import Collection, Sequence
from typing import TypedDict

from pydantic_core import to_json

from approvals.undoability import Extent, except_for
from taskagent.tools.connections.database import Database, Place
from taskagent.tools.undo.record import Record
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row
from taskagent.tools.undo.tables.catalogues.catalogue import Catalogue, Inexact

KIND = "tables"


class Reference(TypedDict):
    parent: Sequence[str]  # its place
    columns: Sequence[str]  # of the parent
    positions: Sequence[int]  # of the values in a row that refer to them


class Snapshot(TypedDict):
    create: list[str]
    finish: list[str]
    references: list[Reference]
    rows: Sequence[Row]
    digest: str


class Entry(TypedDict):
    place: Sequence[str]
    label: str
    before: Snapshot | None
    after: str | None


def snapshot_of(catalogue: Catalogue, shape: Shape, along: Collection[Place]) -> Snapshot:
    """`along` has the tables that are dropped with it. Raises Inexact."""
    if obstacle := next(catalogue.obstacles(shape, along), ""):
        raise Inexact(obstacle)
    rows = catalogue.rows(shape)
    create, finish = catalogue.definition(shape)
    references = [
        Reference(parent=key.parent, columns=key.parent_columns, positions=[shape.places[one] for one in key.columns])
        for key in shape.parents
    ]
    digest = hashlib.sha256(json.dumps([create, finish]).encode())
    for line in sorted(map(to_json, map(shape.content_of, rows))):
        digest.update(line)
    return Snapshot(create=create, finish=finish, references=references, rows=rows, digest=digest.hexdigest())


def place_of(parts: Sequence[str]) -> Place:
    return parts[0], parts[1]


def record_of(database: Database, entries: Sequence[Entry], rows: Record | None) -> Record:
    """What `rows` has of these tables is left out, as an entry has the table from before the call's first change."""
    places = {place_of(entry["place"]) for entry in entries}
    listed = rows.content["tables"] if rows and rows.undoability.extent != Extent.NOT else []
    others = [table for table in listed if place_of(table["place"]) not in places]
    nested = rows.content | {"tables": others} if rows and others else None
    content = {"connection": database.name, "tables": entries, "rows": nested}
    return Record(KIND, content, except_for(rows.undoability.gaps if rows else ()))


def rows_in(record: Record) -> int:
    whole = sum(len(entry["before"]["rows"]) for entry in record.content["tables"] if entry["before"])
    return whole + sum(len(table["rows"]) for table in (record.content["rows"] or {}).get("tables", ()))
