"""Puts the rows of an undo in an order that foreign keys and unique keys accept."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from taskagent.tools.builtin.sql_preview.engines.engine import Key
from taskagent.tools.undo.rows.reversals import Reversal

Group = Sequence[Reversal]  # one row, or several that refer to each other in a circle
Earlier = Callable[[Reversal], Iterable[Reversal]]


@dataclass
class Order:
    in_the_way: list[tuple[Reversal, Key]]  # rows that must first give up a unique value, as in a swap
    levels: list[list[Group]]  # each group depends only on earlier levels


def order_of(rows: Sequence[Reversal]) -> Order:
    def all_earlier(row: Reversal) -> list[Reversal]:
        return [*row.after, *(other for other, _ in row.takes)]

    if not any(row.after or row.takes for row in rows):
        return Order([], [[(row,) for row in rows]])
    groups, in_the_way = list(_circles(rows, all_earlier)), []
    for group in groups:
        if len(group) > 1:
            members = set(group)
            in_the_way += [(other, key) for row in group for other, key in row.takes if other in members]
    moved = {(other, id(key)) for other, key in in_the_way}

    def earlier(row: Reversal) -> list[Reversal]:
        return [*row.after, *(other for other, key in row.takes if (other, id(key)) not in moved)]

    level_of: dict[Reversal, int] = {}
    levels: dict[int, list[Group]] = defaultdict(list)
    for group in _circles(rows, earlier) if moved else groups:
        level = 1 + max((level_of.get(other, -1) for row in group for other in earlier(row)), default=-1)
        level_of.update(dict.fromkeys(group, level))
        levels[level].append(group)
    return Order(in_the_way, [levels[level] for level in sorted(levels)])


def is_circle(group: Group) -> bool:
    return len(group) > 1 or group[0].refers_to_itself


def _circles(rows: Sequence[Reversal], earlier: Earlier) -> Iterator[Group]:
    """The strongly connected components, each after those that it depends on. Tarjan's algorithm, without recursion."""
    low: dict[Reversal, int] = {}  # the earliest place on the stack that a row reaches
    stack: list[Reversal] = []
    path: list[tuple[Reversal, int, Iterator[Reversal]]] = []

    def enter(row: Reversal) -> None:
        low[row] = len(stack)
        path.append((row, len(stack), iter(earlier(row))))
        stack.append(row)

    for first in rows:
        if first not in low:
            enter(first)
        while path:
            row, place, others = path[-1]
            for other in others:
                if other not in low:
                    enter(other)
                    break
                low[row] = min(low[row], low[other])
            else:
                path.pop()
                if low[row] == place:
                    group, stack[place:] = stack[place:], []
                    low.update(dict.fromkeys(group, len(rows)))
                    yield group
                elif path:
                    low[path[-1][0]] = min(low[path[-1][0]], low[row])
