"""The rows that a statement changes through foreign keys: beforehand their tables, and afterwards the rows."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.effects import FOLLOWING
from taskagent.tools.builtin.sql_record.past import Past
from taskagent.tools.builtin.sql_record.recorder import too_large
from taskagent.tools.connections.database import ForeignKey
from taskagent.tools.undo.rows import recording
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.recording import Pair
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

Obstacle = Callable[[Shape | None, str, Collection[str]], str]  # as `recorder.obstacle`


class Reached(NamedTuple):
    shape: Shape | None
    label: str
    gap: str  # why its rows will not be recorded, if they will not


def reached_from(
    access: Access, shape: Shape, obstacle: Obstacle, *, deletes: bool, columns: Collection[str]
) -> Iterator[Reached]:
    """The tables that foreign keys may change, when rows of this one are deleted or these columns are set."""
    waiting = deque([(shape, deletes, frozenset(columns), False)])
    seen = set(waiting)
    while waiting:
        parent, is_deleted, changed, is_lost = waiting.popleft()
        for link in parent.children:
            events = [(link.on_delete, True)] if is_deleted else []
            events += [] if changed.isdisjoint(link.parent_columns) else [(link.on_update, False)]
            for action, follows_delete in events:
                if action not in FOLLOWING:
                    continue
                child, goes = access.shape(*link.child), follows_delete and action == "CASCADE"
                gap = _gap(child, link, action, obstacle, goes=goes)
                if is_lost and not gap:
                    gap = say("Rows of {table} that refer to unrecorded rows are not recorded.", table=link.label)
                yield Reached(child, link.label, gap)
                if child and (step := (child, goes, frozenset(() if goes else link.columns), bool(gap))) not in seen:
                    seen.add(step)
                    waiting.append(step)


def _gap(child: Shape | None, link: ForeignKey, action: str, obstacle: Obstacle, *, goes: bool) -> str:
    if child and action == "SET DEFAULT" and not set(child.key).isdisjoint(link.columns):
        return say("Rows of {table} whose key is set to its default are not recorded.", table=child.label)
    return obstacle(child, link.label, ["delete" if goes else "update"])


class Changes:
    """Those of one statement, which has just run."""

    def __init__(self, access: Access, past: Past, obstacle: Obstacle) -> None:
        self.access, self.past, self.obstacle = access, past, obstacle
        self.gaps: list[str] = []
        # The versions of each table's rows that it has ended and begun. An update does both.
        self.ended: Counter[Shape] = Counter()
        self.begun: Counter[Shape] = Counter()
        self._existing: dict[Shape, dict[Row, Pair]] = {}  # under each row's key before the statement
        self._inserted: dict[Shape, list[Row]] = {}
        self._moved: dict[tuple[Shape, Row], Row] = {}
        self._waiting: deque[tuple[Shape, Sequence[Pair]]] = deque()

    def add(self, shape: Shape, pairs: Sequence[Pair], *, passing: int = 0) -> None:
        """Rows that the statement itself has changed. `passing` counts those that it wrote and a cascade deleted."""
        self._inserted.setdefault(shape, []).extend([new for old, new in pairs if new and not old])
        self.ended[shape] += passing + sum([bool(old) for old, _new in pairs])
        self.begun[shape] += passing + sum([bool(new) for _old, new in pairs])
        self._enter(shape, pairs)

    def follow_cascades(self) -> None:
        while self._waiting:
            shape, pairs = self._waiting.popleft()
            for link in shape.children:
                value_of = shape.getter(link.parent_columns)
                if link.on_delete in FOLLOWING:
                    deleted = [(value_of(old), None) for old, new in pairs if old and not new]
                    self._follow(shape, link, link.on_delete, deleted)
                if link.on_update in FOLLOWING:
                    updated = [(value_of(old), value_of(new)) for old, new in pairs if old and new]
                    self._follow(shape, link, link.on_update, [(old, new) for old, new in updated if old != new])

    def by_table(self) -> Iterator[tuple[Shape, list[Pair]]]:
        for shape, existing in self._existing.items():
            inserted = self._inserted.get(shape, [])
            taken = {new for _old, new in existing.values()} if inserted else ()
            yield shape, [*existing.values(), *((None, new) for new in inserted if new not in taken)]

    def _enter(self, shape: Shape, pairs: Sequence[Pair]) -> None:
        key_of = shape.key_of
        self._existing.setdefault(shape, {}).update({key_of(pair[0]): pair for pair in pairs if pair[0]})
        if sum(map(len, self._existing.values())) > recording.MAX_ROWS:
            raise too_large()
        if pairs:
            self._waiting.append((shape, pairs))

    def _follow(self, parent: Shape, link: ForeignKey, action: str, values: Sequence[tuple[Row, Row | None]]) -> None:
        """`values` are those at which the foreign key points, as they were and as they are."""
        if not (values := [pair for pair in values if None not in pair[0]]):
            return
        child, goes = self.access.shape(*link.child), action == "CASCADE" and values[0][1] is None
        if (gap := _gap(child, link, action, self.obstacle, goes=goes)) or not child:
            self.gaps.append(gap)
            return
        known, olds, keys = self._existing.get(child, {}), [], []
        for place, old in self.past.referring(parent, link, child, [old for old, _new in values]):
            earlier = known.get(key := child.key_of(old))
            is_gone = bool(earlier and not earlier[1])
            self.ended[child] += not (goes and is_gone)
            self.begun[child] += not goes
            if is_gone and (child, key) not in self._moved:
                continue
            now = child.key_of(earlier[1]) if earlier and earlier[1] else self._moved.get((child, key), key)
            if action == "CASCADE" and (given := values[place][1]):
                carried = dict(zip(link.columns, given, strict=True))
                now = tuple(carried.get(name, value) for name, value in zip(child.key, now, strict=True))
                self._moved[child, key] = now
            olds.append(old)
            keys.append(now)
        # A row may outlive its parent: a trigger can keep it, and Oracle's MySQL can REPLACE the parent in place.
        news = self.access.by_key(child, keys)
        pairs: list[Pair] = list(zip(olds, news, strict=True))
        self._enter(
            child, [pair for pair, old in zip(pairs, olds, strict=True) if known.get(child.key_of(old)) != pair]
        )
