"""The statements that make a MySQL or MariaDB table again. Its grants and views outlast it, so they need none."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.engines.mysql import MySQLEngine
from taskagent.tools.connections.database import Place
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.tables.catalogues.catalogue import LACKS_RIGHTS, Catalogue, Definition

if TYPE_CHECKING:  # PyMySQL is optional
    from taskagent.tools.connections.mysql_session import MySQLSession

ENGINES = ("InnoDB", "MyISAM", "Aria", "MEMORY")  # others hold their rows elsewhere, or not all that they are given
RIGHTS = {"SELECT", "INSERT", "CREATE", "TRIGGER", "LOCK TABLES"}
ANY_DEFINER = {"SUPER", "SET USER", "SET_USER_ID", "SET_ANY_DEFINER"}
# A mode such as ANSI leaves options out of the text, and a TIMESTAMP's default is written in the session's zone.
SETTINGS = {
    "sql_mode": "'NO_ENGINE_SUBSTITUTION'",
    "time_zone": "'+00:00'",
    "sql_quote_show_create": "1",
    "explicit_defaults_for_timestamp": "1",
    "foreign_key_checks": "0",  # a table that it refers to may be made after it
}
TRIGGERS = """
    SELECT trigger_name, definer, sql_mode, collation_connection
    FROM information_schema.triggers WHERE event_object_schema = {schema} AND event_object_table = {name}
    ORDER BY action_timing, event_manipulation, action_order
"""


class MySQLCatalogue(Catalogue):
    can_roll_back = False
    session: "MySQLSession"
    engine: MySQLEngine

    def obstacles(self, shape: Shape, along: Collection[Place]) -> Iterator[str]:
        [(default, user)] = self.engine.rows("SELECT DATABASE(), CURRENT_USER()")
        if shape.place[0] != default:  # its definition names other tables as its own database does
            yield say("It is not in the connection's own database.")
        [(storage,)] = self.engine.rows(f"SELECT engine {self._entry(shape.place)}")
        if storage not in ENGINES:
            yield say("Its engine is {name}.", name=storage)
        for key in shape.children:
            if key.child not in (shape.place, *along):
                yield say("Something else depends on it: {name}.", name=key.label)
        if not all(self.engine.has_right(right, *shape.place) for right in RIGHTS):
            yield LACKS_RIGHTS
        # Such a right is on the whole server, so it holds for a database that has no name.
        may_name_others = any(self.engine.has_right(right, "", "") for right in ANY_DEFINER)
        if any(row[1] != user for row in self._triggers(shape)) and not may_name_others:
            yield say("It has a trigger that runs as another user.")

    def definition(self, shape: Shape) -> Definition:
        apply, put_back = _settings(SETTINGS)
        self.access.command(apply)
        create = self.engine.rows(f"SHOW CREATE TABLE {self.access.table(shape)}")[0][1]
        self.access.command(put_back)
        return Definition(
            [apply, create, put_back], [one for row in self._triggers(shape) for one in self._trigger(row)]
        )

    def is_taken(self, place: Place) -> bool:
        return bool(self.engine.count(self._entry(place)))

    def drop(self, shapes: Sequence[Shape]) -> None:
        """Tables that refer to each other can only be dropped unchecked. No other table refers to these."""
        apply, put_back = _settings({"foreign_key_checks": "0"})
        self.access.command(apply)
        super().drop(shapes)
        self.access.command(put_back)
        self.unlock()

    def unlock(self) -> None:
        self.session.unlock()

    def _entry(self, place: Place) -> str:
        schema, name = self.engine.literal(place[0]) if place[0] else "DATABASE()", self.engine.literal(place[1])
        return f"FROM information_schema.tables WHERE table_schema = {schema} AND table_name = {name}"

    def _triggers(self, shape: Shape) -> list[Sequence[Any]]:
        schema, name = map(self.engine.literal, shape.place)
        return self.engine.rows(TRIGGERS.format(schema=schema, name=name))

    def _trigger(self, entry: Sequence[Any]) -> list[str]:
        """A trigger keeps the settings under which it was made."""
        name, _definer, mode, collation = entry
        own = {"sql_mode": self.engine.literal(mode), "collation_connection": self.engine.literal(collation)}
        apply, put_back = _settings(own)
        return [apply, self.engine.rows(f"SHOW CREATE TRIGGER {self.access.quote(name)}")[0][2], put_back]


def _settings(values: dict[str, str]) -> tuple[str, str]:
    """A statement that applies the settings, and one that puts the session's own back."""
    apply = ", ".join(f"@own_{name} = @@{name}, SESSION {name} = {value}" for name, value in values.items())
    put_back = ", ".join(f"SESSION {name} = @own_{name}" for name in values)
    return f"SET {apply}", f"SET {put_back}"
