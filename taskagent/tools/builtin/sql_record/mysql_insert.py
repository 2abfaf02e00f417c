"""Finds the rows of an INSERT or a REPLACE on MySQL, by the values that it offers for the table's unique keys."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview import inserts
from taskagent.tools.builtin.sql_preview.code import Code
from taskagent.tools.builtin.sql_preview.values import Value
from taskagent.tools.builtin.sql_record import picking
from taskagent.tools.builtin.sql_record.past import Past
from taskagent.tools.builtin.sql_record.recorder import Executed, Overtaken, Unrecordable
from taskagent.tools.builtin.sql_record.server import Planned
from taskagent.tools.undo.rows.access.mysql import MySQLAccess
from taskagent.tools.undo.rows.recording import Pair
from taskagent.tools.undo.rows.values import Row


class Insert:
    def __init__(self, access: MySQLAccess, past: Past, planned: Planned) -> None:
        self.access, self.engine, self.past = access, access.engine, past
        self.write, self.shape = planned.write, planned.shape
        self.is_listed = inserts.listed_rows(self.write) is not None
        self.changes_existing = bool(self.write.assignments) or self.write.on_error == "replace"
        # The AUTO_INCREMENT column, if there is one.
        counters = (one for one in self.shape.columns if one.is_automatic and not one.type.startswith("timestamp"))
        self.counter = next((one.name for one in counters), None)
        self.offered: list[dict[str, int | str | None]] = []
        self.highest: int | None = None  # the counter's value in the table beforehand

    @property
    def can_return(self) -> bool:
        return not (self.write.is_upsert or self.write.code.places("returning")) and self.access.session.has_returning

    def run_returning(self) -> tuple[Executed, list[Pair]]:
        listed = self.access.columns(self.shape, self.write.target.alias)
        self.access.session.last_word = "insert"
        rows = self.access.read(self.shape, f"{self.write.code} RETURNING {listed}")
        return Executed({"rows_affected": len(rows)}, len(rows)), [(None, row) for row in rows]

    def require_known_keys(self) -> None:
        if self.can_return or not self._keys:
            return
        if self.changes_existing and not all(key.is_plain for key in self.shape.uniques):
            table = self.shape.label
            raise Unrecordable(say("A unique key of {table} is on a prefix or an expression.", table=table))
        if not self.is_listed:
            picking.require_repeatable(self.engine, self.write, f"FROM ({self.write.rows}) AS _given")
        rows, _source = inserts.offered_rows(self.engine, self.write)
        if not all(row[name].is_known or name == self.counter for row in rows for name in self._names):
            raise picking.unknown_keys(self.shape)

    def read_offered(self) -> None:
        if self.counter:
            query = f"SELECT MAX({self.access.quote(self.counter)}) FROM {self.access.table(self.shape)}"
            self.highest = int(self.access.session.run(query)[0][0] or 0)
        if self._keys:
            self.offered = [dict(zip(self._names, row, strict=True)) for row in self._read_values()]

    def pairs(self, reported: int) -> list[Pair]:
        """After the statement has run. `reported` is its count, in which each offered row counts once."""
        shape, present, met = self.shape, self._numbered(), set[int]()
        clashed: list[Row] = []
        for names in self._keys:
            places = [place for place, row in enumerate(self.offered) if all(row[name] is not None for name in names)]
            given = [tuple(self.offered[place][name] for name in names) for place in places]
            found = self.access.matching(shape, names, given)
            before = self.past.matching(shape, names, given) if self.changes_existing else []
            present += [row for _place, row in found]
            clashed += [row for _place, row in before]
            met |= {places[place] for place, _row in [*found, *before]}
        pairs = self._compared(list(dict.fromkeys(map(shape.key_of, [*clashed, *present]))))
        if not self._is_complete(pairs, met, reported):
            raise picking.unknown_keys(shape) if self.is_listed or shape.triggers else Overtaken
        if self.write.on_error != "replace":
            return [(old, new) for old, new in pairs if old != new]
        # REPLACE deletes a row first, so its foreign keys act even if the new row is just like it.
        replaced = set(clashed)
        deleted: list[Pair] = [(old, None) for old, _new in pairs if old in replaced]
        return deleted + [(None, new) for old, new in pairs if new and (not old or old in replaced)]

    def _compared(self, keys: Sequence[Row]) -> list[Pair]:
        """Some of these rows may not be the statement's. Once locked, they read the same on both sides."""
        news = self.access.by_key(self.shape, keys, lock=True)
        pairs = zip(self.past.by_key(self.shape, keys), news, strict=True)
        return list(dict.fromkeys(pair for pair in pairs if any(pair)))

    def _is_complete(self, pairs: Sequence[Pair], met: set[int], reported: int) -> bool:
        if not self.changes_existing:
            return sum(not old for old, _new in pairs) >= reported
        if not self._keys or self.write.on_error == "ignore":
            return bool(pairs) or not reported
        numbered = {place for place, row in enumerate(self.offered) if self.counter and not row.get(self.counter)}
        return reported <= len(self.offered) == len(met | numbered)

    def _numbered(self) -> list[Row]:
        """The rows that the counter may have numbered."""
        if not self.counter or (self.offered and all(row.get(self.counter) for row in self.offered)):
            return []
        rows = f"FROM {self.access.table(self.shape)} AS _t WHERE _t.{self.access.quote(self.counter)} > {self.highest}"
        return self.access.read(self.shape, f"SELECT {self.access.columns(self.shape, '_t')} {rows}")

    def _read_values(self) -> list[Row]:
        """A query is read with the locks that the INSERT would take, so that both see the same rows."""
        write, names = self.write, self._names
        if write.rows.word() == "select":
            write = replace(write, rows=Code((*write.rows.pieces, " LOCK", " IN", " SHARE", " MODE")))
        rows, source = inserts.offered_rows(self.engine, write)
        if source:
            return picking.select(self.access, self.shape, names, _sql(rows[0], names), f"FROM {source}")
        headings = [f"c{place}" for place in range(len(names))]
        listed = self.engine.listing(headings, [_sql(row, names) for row in rows])
        return picking.select(self.access, self.shape, names, headings, f"FROM ({listed}) AS _listed")

    @cached_property
    def _keys(self) -> list[Sequence[str]]:
        """Those by which its rows are found. One that has the counter is of no use if the counter gives its value."""
        given = {column.name for column in inserts.named_columns(self.engine, self.write, self.write.columns)}
        is_numbered = self.counter and self.counter not in given
        if is_numbered and not self.changes_existing:
            return []
        keys = [key.columns for key in self.shape.uniques] if self.changes_existing else [self.shape.key]
        return [key for key in keys if not (is_numbered and self.counter in key)]

    @cached_property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(name for key in self._keys for name in key))


def _sql(row: dict[str, Value], names: Sequence[str]) -> list[str]:
    return [row[name].sql for name in names]
