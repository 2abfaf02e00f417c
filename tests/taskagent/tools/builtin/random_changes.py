"""Random tables, and random changes to them. The same seed always gives the same ones."""

from dataclasses import dataclass, field
from itertools import count

TEXTS = ["''", "'NULL'", "'茶 😀'", "'it''s 100% %s ? $1'", "' padded '", r"'\\x41'"]
JSON = ["""'{"b": 1.50,  "a": [null]}'""", "'null'", """'"text"'"""]
ANY = ["1", "1.0", "'1'", "x'31'", "0.1 + 0.2", "9e999", "CAST(x'ff41' AS TEXT)", "-9223372036854775808", *TEXTS]
VALUES = {
    "sqlite": dict.fromkeys(
        ["", "TEXT", "REAL", "NUMERIC", "BLOB", "INTEGER", "DECIMAL(8, 2)", "TEXT COLLATE NOCASE"], ANY
    )
    | {"JSON": JSON, "DATETIME": ["'2031-10-26 02:30:00+02:00'", "2463000.5"]},
    "postgres": {
        "text": TEXTS,
        "char(9)": ["'a'", "''"],
        "json": JSON,
        "jsonb": JSON,
        "bytea": [r"'\x00ff5c'", "''"],
        "numeric": ["1.10", "1.1", "'NaN'", "1e-30"],
        "numeric(30, 10)": ["12345678901234567890.0000000001", "0"],
        "float8": ["0.1::float8 + 0.2", "'-0'", "0", "'-Infinity'"],
        "real": ["16777215", "'NaN'"],
        "boolean": ["true", "false"],
        "timestamptz": ["'2031-10-26 02:30:00.000001+02'", "'2031-10-26 02:30+01'", "'infinity'", "now()"],
        "timetz": ["'12:00+05:45'", "'06:15+00'"],
        "interval": ["'1 day'", "'24 hours'", "'-1 year +2 days'"],
        "int[]": ["'[0:1]={1,NULL}'", "'{1,NULL}'", "'{}'"],
        "uuid": ["gen_random_uuid()"],
    },
    "mysql": {
        "varchar(30)": [*TEXTS, "'a'", "'A'", "'a '"],
        "text CHARSET latin1": ["'é'", "''"],
        "json": JSON,
        "blob": ["x''", "x'5c00ff'"],
        "binary(3)": ["x'00ff'", "x'20'"],
        "decimal(40, 20)": ["12345678901234567890.00000000000000000001", "1.1"],
        "double": ["0.1e0 + 0.2e0", "5e-324", "RAND()"],
        "float": ["16777215", "0.1"],
        "bigint unsigned": ["18446744073709551615", "0"],
        "bit(9)": ["b'100000001'", "0"],
        "timestamp(6) NULL": ["'2031-10-26 02:30:00.000001'", "NOW(6)"],
        "timestamp(6) NULL ON UPDATE CURRENT_TIMESTAMP(6)": ["'2031-03-04 05:06:07'"],
        "datetime(3)": ["'1000-01-01'", "'2031-02-03 04:05:06.007'"],
        "time(1)": ["'-838:59:58.5'", "'00:00'"],
        "enum('2', '1', 'x y')": ["'1'", "'2'", "'x y'"],
    },
}
# The types that a key may have, each with its value for a number.
KEYS = {
    "integer": str,
    "varchar(12)": "'Key {}'".format,
    "decimal(8, 2)": "{}.25".format,
    "date": "'2{:03}-02-03'".format,
}
OWN_KEYS = {
    "sqlite": {"BLOB": "x'ff{:04}'".format, "TEXT COLLATE NOCASE": "'Key {}'".format, "REAL": "{}.1".format},
    "postgres": {"bytea": r"'\xff{:04}'".format, "timestamptz": "'2{:03}-02-03 04:05:06.7+05:45'".format},
    "mysql": {"varbinary(4)": "x'ff{:04}'".format, "datetime(1)": "'2{:03}-02-03 04:05:06.7'".format},
}
AUTOMATIC = {
    "sqlite": ["INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT"],
    "postgres": [
        "serial PRIMARY KEY",
        *(f"int GENERATED {how} AS IDENTITY PRIMARY KEY" for how in ("ALWAYS", "BY DEFAULT")),
    ],
    "mysql": ["int AUTO_INCREMENT PRIMARY KEY"],
}
ROWS = 8


@dataclass(eq=False)
class Table:
    """Its first column, `tag`, tells which row is which and is never changed. `n` is a number and `u` is unique."""

    name: str
    key: dict  # each column's type
    automatic: str  # the definition of a key that the database gives
    others: dict
    parent: "Table | None" = None
    children: list = field(default_factory=list)

    @property
    def references(self):
        return {f"p{place}": kind for place, kind in enumerate(self.parent.key.values())} if self.parent else {}


class Shop:
    def __init__(self, dialect, chance):
        self.dialect, self.chance, self.tags = dialect, chance, count(1)
        self.keys = KEYS | OWN_KEYS[dialect]
        self.tables = []
        for number in range(chance.randint(1, 3)):
            self.tables.append(self._table(f"t{number}"))

    def setup(self):
        for table in self.tables:
            yield self._create(table)
            yield f"CREATE INDEX {table.name}_n ON {table.name} (n)"
            yield self._insert(table, range(1, ROWS + 1), is_first=True)

    def call(self):
        """The statements of one call. They may well break a constraint."""
        table = self.chance.choice(self.tables)
        if (share := self.chance.random()) < 0.15:
            emptying = self._drop(table) if share < 0.1 else self._truncate(table)
            return [emptying] if self.dialect == "mysql" else [*self.changes(0, 2), emptying]
        return self.changes(1, 3)

    def changes(self, least, most):
        kinds = [self._add, self._upsert, self._update, self._update, self._move, self._delete, self._particular]
        chosen = self.chance.choices(kinds, k=self.chance.randint(least, most))
        return [kind(self.chance.choice(self.tables)) for kind in chosen]

    def _table(self, name):
        chance, values = self.chance, VALUES[self.dialect]
        automatic = chance.choice(AUTOMATIC[self.dialect]) if chance.random() < 0.4 else ""
        kinds = ["integer"] if automatic else chance.choices(list(self.keys), k=chance.randint(1, 2))
        others = {f"c{place}": kind for place, kind in enumerate(chance.sample(list(values), chance.randint(1, 5)))}
        table = Table(name, {f"k{place}": kind for place, kind in enumerate(kinds)}, automatic, others)
        table.parent = chance.choice([None, table, *self.tables * 3])
        if table.parent not in (None, table):
            table.parent.children.append(table)
        return table

    def _create(self, table):
        chance, key, options = self.chance, ", ".join(table.key), ""
        parts = ["tag integer NOT NULL", "n integer CHECK (n > -1000)", "u integer UNIQUE"]
        parts += [f"{name} {table.automatic or f'{kind} NOT NULL'}" for name, kind in table.key.items()]
        parts += [f"{name} {kind}" for name, kind in (table.references | table.others).items()]
        if chance.random() < 0.5:
            storage = "STORED" if self.dialect == "postgres" else chance.choice(["STORED", "VIRTUAL"])
            parts.insert(chance.randint(1, len(parts)), f"twice integer GENERATED ALWAYS AS (n * 2) {storage}")
        if not table.automatic:
            is_primary = chance.random() < 0.85
            parts.append(f"{'PRIMARY KEY' if is_primary else 'UNIQUE'} ({key})")
            options = " WITHOUT ROWID" * (self.dialect == "sqlite" and is_primary and chance.random() < 0.4)
        if parent := table.parent:
            on_delete = chance.choice(["CASCADE", "CASCADE", "SET NULL", "NO ACTION"])
            on_update = chance.choice(["CASCADE", "CASCADE", "SET NULL", "NO ACTION"])
            parts.append(
                f"FOREIGN KEY ({', '.join(table.references)}) REFERENCES {parent.name} ({', '.join(parent.key)}) "
                f"ON DELETE {on_delete} ON UPDATE {on_update}"
            )
        return f"CREATE TABLE {table.name} ({', '.join(parts)}){options}"

    def _row(self, table, number, *, is_first=False):
        chance = self.chance
        unique = number if is_first else chance.randint(1, 4 * ROWS)
        row = {
            "tag": next(self.tags),
            "n": chance.choice(["NULL", *range(5)]),
            "u": chance.choice(["NULL", unique, unique]),
        }
        row |= self._key(table.key, number) if number else {}
        row |= self._reference(table, number if is_first and table.parent is table else ROWS)
        return row | {name: self._value(kind) for name, kind in table.others.items()}

    def _key(self, columns, number):
        """The first part of a composite key is shared by several rows."""
        parts = [number // 3, number][-len(columns) :]
        return {name: self.keys[kind](part) for (name, kind), part in zip(columns.items(), parts, strict=True)}

    def _reference(self, table, highest):
        if not table.parent or self.chance.random() < 0.25:
            return dict.fromkeys(table.references, "NULL")
        return self._key(table.references, self.chance.randint(1, highest))

    def _value(self, kind):
        return self.chance.choice(["NULL", *VALUES[self.dialect][kind]])

    def _insert(self, table, numbers, *, is_first=False, verb="INSERT"):
        rows = [self._row(table, number, is_first=is_first) for number in numbers]
        if is_first and table.automatic:  # so that the counter moves too
            rows = [{name: value for name, value in row.items() if name != "k0"} for row in rows]
        overriding = " OVERRIDING SYSTEM VALUE" * ("ALWAYS" in table.automatic)
        listed = ", ".join(f"({', '.join(map(str, row.values()))})" for row in rows)
        return f"{verb} INTO {table.name} ({', '.join(rows[0])}){overriding} VALUES {listed}"

    def _numbers(self, least):
        return self.chance.sample(range(least, least + 2 * ROWS), self.chance.randint(1, 3))

    def _where(self, table):
        chance = self.chance
        key = " AND ".join(f"{name} = {value}" for name, value in self._key(table.key, chance.randint(1, ROWS)).items())
        other = chance.choice(self.tables).name
        conditions = [
            key,
            f"tag % {chance.randint(2, 4)} = 0",
            f"n >= {chance.randint(0, 3)}",
            "u IS NULL OR n IS NULL",
        ]
        conditions += [f"n IN (SELECT n FROM (SELECT n FROM {other} WHERE tag % 3 = 0) AS some_rows)"]
        return chance.choice(["", *(f" WHERE {condition}" for condition in conditions)])

    def _assignments(self, table):
        chance = self.chance
        choices = [{name: self._value(kind)} for name, kind in table.others.items()]
        choices += [
            {"n": f"{table.name}.n + 1"},
            {"u": f"{table.name}.u + 100"},
            {"u": "NULL"},
            self._reference(table, ROWS),
        ]
        chosen = {name: value for one in chance.sample(choices, 3) for name, value in one.items()}
        return ", ".join(f"{name} = {value}" for name, value in chosen.items())

    def _add(self, table):
        is_given = not table.automatic or self.chance.random() < 0.3
        return self._insert(table, [number * is_given for number in self._numbers(3 * ROWS)])

    def _upsert(self, table):
        numbers, assignments = self._numbers(1), self._assignments(table)
        insert, target = self._insert(table, numbers), self.chance.choice([", ".join(table.key)] * 3 + ["u"])
        update, ignore = (
            f"{insert} ON CONFLICT ({target}) DO UPDATE SET {assignments}",
            f"{insert} ON CONFLICT DO NOTHING",
        )
        replace = self._insert(table, numbers, verb="REPLACE")
        return self.chance.choice(
            {
                "sqlite": [update, ignore, replace, replace],
                "postgres": [update, update, ignore],
                "mysql": [f"{insert} ON DUPLICATE KEY UPDATE {assignments}", f"INSERT IGNORE{insert[6:]}", replace],
            }[self.dialect]
        )

    def _update(self, table):
        return f"UPDATE {table.name} SET {self._assignments(table)}{self._where(table)}"

    def _move(self, table):
        """Changes keys, or moves unique values from row to row."""
        name, kind = list(table.key.items())[-1]
        old, new = (self.keys[kind](number) for number in (self.chance.randint(1, ROWS), self._numbers(1)[0]))
        if "ALWAYS" in table.automatic:
            return f"UPDATE {table.name} SET {name} = DEFAULT{self._where(table)}"
        moves = [f"{name} = {new} WHERE {name} = {old}", f"u = -u{self._where(table)}"]
        moves += [f"{name} = {name} + 100{self._where(table)}"] * 2 * (kind == "integer")
        moves += ["u = u - 1" + " ORDER BY u" * (self.dialect == "mysql")]
        return f"UPDATE {table.name} SET {self.chance.choice(moves)}"

    def _delete(self, table):
        return f"DELETE FROM {table.name}{self._where(table)}"

    def _particular(self, table):
        """A form that not every database has."""
        name, other, where = table.name, self.chance.choice(self.tables).name, self._where(table)
        source = f"(SELECT DISTINCT n AS m FROM {other} WHERE tag % 2 = 0) AS s"
        joined = f"UPDATE {name} SET n = s.m + 10 FROM {source} WHERE s.m = {name}.n"
        returning = f"DELETE FROM {name}{where} RETURNING tag"
        forms = {
            "sqlite": [
                joined,
                returning,
                f"UPDATE OR REPLACE {name} SET u = 3{where}",
                f"UPDATE OR IGNORE {name} SET u = u + 1",
            ],
            "postgres": [
                joined,
                f"DELETE FROM {name} USING {source} WHERE s.m = n",
                f"WITH gone AS ({returning}) SELECT count(*) FROM gone",
                f"WITH raised AS (UPDATE {name} SET n = n + 1{where} RETURNING n) SELECT count(*) FROM raised",
                f"MERGE INTO {name} USING {source} ON s.m = n WHEN MATCHED AND n > 2 THEN DELETE "
                "WHEN MATCHED THEN UPDATE SET n = 9",
            ],
            "mysql": [
                f"UPDATE {name} JOIN {source} ON s.m = {name}.n SET {name}.n = s.m + 10",
                f"DELETE {name} FROM {name} JOIN {source} ON s.m = {name}.n",
                f"DELETE FROM {name}{where} ORDER BY tag DESC LIMIT 2",
                f"UPDATE {name} SET n = 7, u = n + tag + 200{where} ORDER BY tag LIMIT 3",
            ],
        }
        return self.chance.choice(forms[self.dialect])

    def _truncate(self, table):
        if self.dialect == "sqlite":
            return f"DELETE FROM {table.name}"
        options = self.chance.choice([" CASCADE", " RESTART IDENTITY CASCADE"]) * (self.dialect == "postgres")
        return f"TRUNCATE {table.name}{options}"

    def _drop(self, table):
        """Along with all that refer to it."""
        names = [one.name for one in reversed(self._family(table))]
        return (
            "; ".join(f"DROP TABLE {name}" for name in names)
            if self.dialect == "sqlite"
            else f"DROP TABLE {', '.join(names)}"
        )

    def _family(self, table):
        return [table, *(one for child in table.children for one in self._family(child))]
