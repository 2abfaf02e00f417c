"""Records a write on PostgreSQL. The statement returns its rows or their keys, and the rest is read by those."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import dropwhile, pairwise

import psycopg

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.change import merge_cases
from taskagent.tools.builtin.sql_preview.effects import verbs_of
from taskagent.tools.builtin.sql_preview.writes import Write
from taskagent.tools.builtin.sql_record import picking
from taskagent.tools.builtin.sql_record.cascades import Changes
from taskagent.tools.builtin.sql_record.postgres_returning import run_returning
from taskagent.tools.builtin.sql_record.recorder import Executed, Overtaken, Unrecordable, not_understood, run_plainly
from taskagent.tools.builtin.sql_record.server import Planned, ServerRecorder
from taskagent.tools.connections.database import Place
from taskagent.tools.connections.postgres import PostgreSQLSession
from taskagent.tools.undo.rows.access.postgres import PostgreSQLAccess
from taskagent.tools.undo.rows.recording import Pair
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

WRITTEN_HERE = "{alias}.xmin::text = (txid_current() % 4294967296)::text"
# SQLSTATEs that our own queries may cause: a refused name or form, a limit, or stored text that has no UTF-8 form.
OWN_FAULTS = ("420", "426", "427", "428", "42P", "0A", "54", "22021", "22P05")
FIRST_OID = 16384  # those below are the catalogue's
# The versions of rows that this session has ended and begun in each table. A partition's count for its topmost table.
VERSIONS = f"""
    SELECT coalesce(pg_partition_root(oid), oid)::regclass::text, sum(deleted + updated), sum(inserted + updated)
    FROM pg_class, pg_stat_get_xact_tuples_inserted(oid) inserted, pg_stat_get_xact_tuples_updated(oid) updated,
        pg_stat_get_xact_tuples_deleted(oid) deleted
    WHERE oid >= {FIRST_OID} AND relkind = 'r' AND relpersistence <> 't' AND inserted + updated + deleted > 0
    GROUP BY 1
"""
ROOT = """
    SELECT coalesce(pg_partition_root(c.oid), c.oid)::regclass::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = %s AND relname = %s
"""
# Only a volatile function may write. An extension's own, such as those that make UUIDs, are taken not to.
FUNCTIONS = f"""
    SELECT DISTINCT lower(proname) FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE p.oid >= {FIRST_OID} AND lower(proname) = ANY(%s) AND provolatile = 'v' AND lanname NOT IN ('c', 'internal')
"""


class PostgreSQLRecorder(ServerRecorder):
    cascades_fire_triggers = True
    session: PostgreSQLSession
    access: PostgreSQLAccess

    def begin(self) -> None:
        self._versions = self._count_versions()

    def functions_that_write(self, names: Collection[str]) -> list[str]:
        return [name for (name,) in self.session.link.execute(FUNCTIONS, [list(names)])]

    def obstacle_to_call(self) -> str:
        """A row that is written through a partition and through the table above it would be recorded twice."""
        shapes = self.named_shapes()
        if len(shapes) > 1 and len(set(map(self._root, shapes))) < len(shapes):
            return say("It changes a partitioned table under several names, which cannot be recorded together.")
        locked: set[Place] = set()  # DROP TABLE keeps every other connection from the tables that it referred to
        for write, shape in (one for statement in self.statements for one in self.writes_of(statement)):
            if write.verb == "drop":
                locked.update(link.parent for link in shape.parents)
            elif shape.place in locked and verbs_of(write) and write.verb != "truncate":
                return say("It changes rows of {table} after dropping a table that refers to it.", table=shape.label)
        return super().obstacle_to_call()

    def require_recordable(self, statement: str, plan: Sequence[Planned]) -> None:
        tokens = self.engine.code(statement).tokens
        if any(first[0] == second[0] == "'" for first, second in pairwise(tokens)):
            raise not_understood()  # only a line break joins two texts, and the rewritten statement would have none
        earlier = dropwhile(lambda other: other != statement, reversed(self.statements))
        dropped = {shape for other in earlier for shape in self.dropped_by(other)}
        for planned in plan:
            if planned.shape in dropped:
                self.unrecorded.add(planned.shape)
                raise Unrecordable(say("Rows of the new table {table} are not recorded.", table=planned.shape.label))
            if planned.write.verb == "merge":
                picking.require_repeatable(self.engine, planned.write, _merged(planned.write))
                for rows, _action in merge_cases(planned.write):
                    picking.require_repeatable(self.engine, planned.write, rows)
        if plan[0].write.verb == "truncate" and not self._reads_latest():
            raise Unrecordable(say("TRUNCATE is recorded only if the default isolation level is READ COMMITTED."))

    def execute(self, statement: str) -> Executed:
        try:
            return super().execute(statement)
        except psycopg.Error as error:
            may_be_ours = (error.sqlstate or "").startswith(OWN_FAULTS) and not error.diag.context
            if may_be_ours and statement in self.plans and self._is_sound(statement):
                raise not_understood() from None
            raise

    def write(self, statement: str, plan: Sequence[Planned], changes: Changes) -> Executed:
        if plan[0].write.verb == "merge":
            return self._merge(statement, plan[0], changes)
        moves = [self._pick_moves(planned) if planned.moves_keys else None for planned in plan]
        # Whole rows save reading them, if they are printed exactly and no trigger changes them afterwards.
        wholes = [self.is_undisturbed and self.access.prints_exactly(planned.shape.columns) for planned in plan]
        executed, returned = run_returning(self.access, statement, list(map(self._printed, plan, wholes)))
        for planned, is_whole, rows, moved in zip(plan, wholes, returned, moves, strict=True):
            keys = list(map(planned.shape.key_of, rows)) if is_whole else self._exact(planned.shape, rows)
            pairs = self._pairs(planned, keys, rows if is_whole else None, moved)
            passing = 0 if planned.write.verb == "delete" else sum(not new for _old, new in pairs)
            changes.add(planned.shape, pairs, passing=passing)
        return executed

    def truncate(self, statement: str, shapes: Sequence[Shape]) -> Executed:
        self.session.lock(list(map(self.access.table, shapes)))
        for shape in shapes:
            self.note(shape, [(row, None) for row in self.access.rows(shape)])
            self.past.emptied.add(shape.place)
        return run_plainly(self.session, statement)

    def compare(self, statement: str, changes: Changes) -> None:
        ended, begun = self._count_new_versions()
        if self.engine.code(statement).word() in ("create", "drop"):
            return
        for shape in changes.ended.keys() | changes.begun.keys():
            ended[self._root(shape)] -= changes.ended[shape]
            begun[self._root(shape)] -= changes.begun[shape]
        self._name_unrecorded(+ended | +begun)

    def finish(self) -> bool:
        self.access.finish()
        ended, begun = self._count_new_versions()
        self._name_unrecorded(ended | begun)
        return bool(ended or begun)

    def _is_sound(self, statement: str) -> bool:
        """Whether the server accepts it as it was written. It is not run, and the failed transaction is given up."""
        self.session.roll_back()
        try:
            self.session.execute(f"EXPLAIN {statement}")
        except psycopg.Error:
            return False
        return True

    def _printed(self, planned: Planned, is_whole: bool) -> list[str]:
        """A key's time is printed as JSON has it, since some date styles name a zone in a way that is misread."""
        shape, target, printed = planned.shape, planned.write.target, []
        # Its bare name may also be that of a table from another schema.
        table = self.access.table(shape) if target.source == ".".join(target.parts) else target.alias
        for column in shape.columns if is_whole else map(shape.column, shape.key):
            value = f"{table}.{self.access.quote(column.name)}"
            is_zoned = not is_whole and column.type.startswith("timestamp") and column.type.endswith("with time zone")
            printed.append(f"to_json({value}) #>> '{{}}'" if is_zoned else self.access.exact(column, value))
        return printed

    def _pairs(
        self, planned: Planned, keys: list[Row], rows: list[Row] | None, moves: dict[Row, Row] | None
    ) -> list[Pair]:
        """`keys` and `rows` are what the change has returned, and `moves` has the old key for each new one."""
        write, shape = planned.write, planned.shape
        if write.verb == "delete":
            return [(old, None) for old in rows or self.past.by_key(shape, keys) if old]
        news = rows or self.access.by_key(shape, keys)
        if not verbs_of(write):
            return [(None, new) for new in news if new]
        if moves is not None and len({moves.get(key) for key in keys} - {None}) < len(keys):
            raise picking.unknown_keys(shape) if shape.triggers else Overtaken
        keys = [moves[key] for key in keys] if moves else keys
        if rows and shape not in self.past.latest:
            olds = planned.other_versions(self.past.by_key, keys, rows)
        else:
            olds = self.past.by_key(shape, keys)
        # Only a trigger or a function can have given a row its key unseen. The statistics then name the table.
        return [(old, new) for old, new in zip(olds, news, strict=True) if old or write.verb == "insert"]

    def _pick_moves(self, planned: Planned) -> dict[Row, Row]:
        write, shape = planned.write, planned.shape
        rows = f"{write.matching} FOR NO KEY UPDATE OF {write.target.alias}"
        return {new: old for old, new in picking.pick_with_keys(self.access, write, shape, rows, shape.key)}

    def _merge(self, statement: str, planned: Planned, changes: Changes) -> Executed:
        """MERGE returns no rows before PostgreSQL 17. So they are looked for, until there are as many as it reports."""
        write, shape, alias = planned.write, planned.shape, planned.write.target.alias
        picked: dict[str, list[Row]] = {"update": [], "delete": []}
        for rows, action in merge_cases(write):
            if action.word() in picked:
                lock = f" FOR NO KEY UPDATE OF {alias}" if action.word() == "update" else ""
                picked[action.word()] += picking.pick(self.access, write, shape, rows + lock, shape.key)
        executed, is_ours = run_plainly(self.session, statement), WRITTEN_HERE.format(alias=alias)
        found = {key: pair for key, pair in self._compared(shape, picked["delete"]).items() if not pair[1]}
        found |= self._compared(shape, picked["update"])
        # A new row need not meet the join's condition, and then only a scan finds it.
        for rows in (_merged(write), f"FROM {write.target.source} WHERE true"):
            if len(found) < (executed.rows or 0):
                keys = picking.pick(self.access, write, shape, f"{rows} AND {is_ours}", shape.key)
                others = self._compared(shape, [key for key in keys if key not in found])
                found |= {key: (old, new) for key, (old, new) in others.items() if old != new}
        if len(found) < (executed.rows or 0):
            raise picking.unknown_keys(shape) if shape.triggers else Overtaken
        passing = sum(not found[key][1] for key in picked["update"] if key in found)
        changes.add(shape, list(found.values()), passing=passing)
        return executed

    def _compared(self, shape: Shape, keys: list[Row]) -> dict[Row, Pair]:
        """The present is read first, so that a row which someone else deletes meanwhile is on neither side."""
        news = self.access.by_key(shape, keys)
        rows = zip(keys, self.past.by_key(shape, keys), news, strict=True)
        return {key: (old, new) for key, old, new in rows if old or new}

    def _exact(self, shape: Shape, keys: list[Row]) -> list[Row]:
        """The keys as a record has them. The statement printed them under the session's zone and date style."""
        columns = list(map(shape.column, shape.key))
        if not keys or self.access.prints_exactly(columns):
            return keys
        typed = [f"CAST(_key ->> {place} AS {column.type})" for place, column in enumerate(columns)]
        given = f"FROM json_array_elements({self.engine.literal(json.dumps(keys))}) AS _key"
        return picking.select(self.access, shape, shape.key, typed, given)

    def _name_unrecorded(self, tables: Collection[str]) -> None:
        for name in sorted(set(tables) - set(map(self._root, self.unrecorded))) if tables else ():
            self.recording.gap(say("It made further changes to {table}, which may stay.", table=name))

    def _count_new_versions(self) -> tuple[Counter[str], Counter[str]]:
        """Since it was last asked. TRUNCATE sets a table's figures back."""
        before, self._versions = self._versions, self._count_versions()
        return self._versions[0] - before[0], self._versions[1] - before[1]

    def _count_versions(self) -> tuple[Counter[str], Counter[str]]:
        rows = self.session.link.execute(VERSIONS).fetchall()
        return Counter({row[0]: int(row[1]) for row in rows}), Counter({row[0]: int(row[2]) for row in rows})

    @cached_property
    def _roots(self) -> dict[Shape, str]:
        return {}

    def _root(self, shape: Shape) -> str:
        if shape not in self._roots:
            self._roots[shape] = next((name for (name,) in self.session.link.execute(ROOT, shape.place)), shape.label)
        return self._roots[shape]

    def _reads_latest(self) -> bool:
        """Under an older snapshot, TRUNCATE also removes rows that the transaction cannot see."""
        [(level,)] = self.session.link.execute("SHOW transaction_isolation")
        return bool(level.startswith("read"))


def _merged(write: Write) -> str:
    return f"FROM {write.partners} JOIN {write.target.source} ON {write.where} WHERE true"
