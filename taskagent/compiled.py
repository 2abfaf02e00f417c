"""For the few queries that every call makes. Building their SQL takes the ORM far longer than running it takes."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache, wraps
from typing import Any, TypeVar, TypeVarTuple

from django.db import connections
from django.db.models import Expression, QuerySet

Row = TypeVar("Row")
Values = TypeVarTuple("Values")


class Blank(Expression):
    """Holds the place of one argument, in the SQL's list of parameters."""

    def __init__(self, place: int) -> None:
        super().__init__()
        self.place = place

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


def compiled(build: Callable[[*Values], QuerySet[Any, Row]]) -> Callable[[*Values], list[Row]]:
    """Turns a function that builds a query into one that gives its rows, and builds the SQL only once.

    The function is called with blanks, so it may only put its arguments into lookups. They reach the database as they
    are, so they must be ids or text.
    """

    @lru_cache(maxsize=64)
    def built(count: int) -> tuple[QuerySet[Any, Row], Any, str, Any]:
        blanks: Any = [Blank(place) for place in range(count)]
        queryset = build(*blanks)
        compiler = queryset.query.get_compiler(queryset.db)
        sql, parameters = compiler.as_sql()
        return queryset, compiler, sql, parameters

    @wraps(build)
    def rows(*values: *Values) -> list[Row]:
        pattern, first_compiler, sql, parameters = built(len(values))
        filled = [values[one.place] if isinstance(one, Blank) else one for one in parameters]
        queryset: Any = pattern.all()
        compiler = copy(first_compiler)  # it knows how to make objects of the columns
        compiler.connection, compiler.as_sql = connections[queryset.db], lambda: (sql, filled)
        queryset.query.get_compiler = lambda *_, **__: compiler
        return list(queryset)

    return rows
