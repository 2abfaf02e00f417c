"""Each type comes back exactly. The database's own account of its rows is the judge."""

from tests.taskagent.tools.builtin.user_databases import fates, undo

SQLITE = [
    *("NULL", "''", "1", "1.0", "'1'", "x'31'", "x''", "-0.0", "0.1 + 0.2", "9e999", "5e-324", "-9223372036854775808"),
    *("CAST(x'ff41' AS TEXT)", "'a' || char(0) || 'b'", r"'\x31'", r"'\\'", "'茶 😀 %s ?'"),
]
POSTGRES = {
    "text": ["''", "'NULL'", r"""'a\b "c", {d} %s $1'"""],
    "char(4)": ["'a'", "''"],
    "boolean": ["true", "false"],
    "numeric": ["1.10", "1.1", "'NaN'"],
    "float8": ["0.1::float8 + 0.2", "'-0'", "'-Infinity'"],
    "real": ["'NaN'", "16777215", "1e-45"],
    "money": ["'-12.34'"],
    "bytea": [r"'\x00ff5c'", "''"],
    "bit(3)": ["B'010'"],
    "varbit": ["B''", "B'0010'"],
    "json": ["""'{"b": 1,  "a":1.0, "a": 2}'""", "'null'"],
    "jsonb": ["""'{"b": 1.50}'""", "'null'"],
    "timestamptz": ["'2031-10-26 02:30:00.000001+02'", "'1800-01-02 03:04:05+00'", "'infinity'"],
    "timestamp": ["'0044-03-04 00:00 BC'"],
    "date": ["'2031-02-03'"],
    "timetz": ["'24:00+05:45'"],
    "interval": ["'-1 day +2 hours'", "'-1 year -2 days -3 seconds'", "'24 hours'"],
    "int[]": ["'[0:1]={1,NULL}'", "'{{1,2},{3,4}}'", "'{}'"],
    "tstzrange": ["'[2031-02-03 04:05+01,)'", "'empty'"],
    "mood[]": ["'{glad}'"],
    "positive": ["1.50"],
    "pair": ["ROW(NULL, NULL)", "ROW('', '2031-02-03')"],
    "inet": ["'10.0.0.1'", "'10.0.0.1/8'"],
    "point": ["'(0.1,0.30000000000000004)'"],
    "tsvector": ["'a:1 b'"],
    "uuid": ["'00000000-0000-0000-0000-00000000000a'"],
}
MYSQL = {
    "varchar(20)": ["''", r"'\\x41 %s '", "'😀'"],
    "char(4)": ["'a'"],
    "text CHARSET latin1": ["x'81e9'"],
    "varchar(4) CHARSET cp932": ["x'8790'", "x'81e0'"],
    "varchar(4) CHARSET utf16": ["'茶'"],
    "bigint unsigned": ["18446744073709551615", "0"],
    "int(5) zerofill": ["7"],
    "decimal(40, 20)": ["12345678901234567890.00000000000000000001", "1.1"],
    "float": ["16777215", "0.1", "3.4028234e38"],
    "float(7, 2)": ["0.1"],
    "double": ["0.1e0 + 0.2e0", "5e-324"],
    "bit(64)": ["18446744073709551615", "b'1'"],
    "binary(3)": ["x'00ff'"],
    "blob": ["x''", "x'5c00'"],
    "json": ["""'{"b": 1,  "a": 1.0}'""", "'null'"],
    "enum('2', '1', 'x y')": ["'1'", "'x y'", "'no such'"],
    "set('a', 'b')": ["''", "'a,b'"],
    "date": ["'0000-00-00'", "'2031-00-00'", "'2031-02-31'"],
    "datetime(6)": ["'0000-00-00'", "'2031-02-03 04:05:06.000007'"],
    "timestamp(3) NULL": ["'0000-00-00'", "'2031-02-03 04:05:06.007'"],
    "time(1)": ["'-838:59:58.5'"],
    "year": ["0", "2031"],
    "point": ["POINT(0.1, 2)"],
}


def fill(shop, types):
    """Makes a table with a column of each type, and returns their names. The last row is all NULL."""
    names = [f"c{place}" for place in range(len(types))]
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, types, strict=True))
    shop.sql(f"CREATE TABLE things (id integer PRIMARY KEY, {columns})")
    for number in range(max(map(len, types.values())) + 1):
        values = ", ".join(given[number] if number < len(given) else "NULL" for given in types.values())
        shop.sql(f"INSERT INTO things (id, {', '.join(names)}) VALUES ({number}, {values})")
    return names


def comes_back(shop, names, dump):
    first = shop.sql(dump)
    for change in ["DELETE FROM things", f"UPDATE things SET {', '.join(f'{name} = NULL' for name in names)}"]:
        done, _ = undo(shop.record(["things"], change))
        assert (shop.sql(dump), set(fates(done)), done.notes) == (first, {"restored"}, ())


def test_sqlite_keeps_each_storage_class(on_sqlite):
    names = fill(on_sqlite, dict.fromkeys(["", "TEXT", "REAL", "NUMERIC", "BLOB"], SQLITE))
    listed = ", ".join(f"typeof({name}), hex({name}), iif(typeof({name}) = 'real', {name}, 0)" for name in names)
    comes_back(on_sqlite, names, f"SELECT id, {listed} FROM things")


def test_postgres_keeps_each_type_whatever_the_settings(on_postgres):
    on_postgres.sql(
        "CREATE TYPE mood AS ENUM ('glad')",
        "CREATE DOMAIN positive AS numeric(4, 2) CHECK (VALUE > 0)",
        "CREATE TYPE pair AS (name text, day date)",
    )
    names = fill(on_postgres, POSTGRES)
    odd = ["TimeZone = 'Asia/Kolkata'", "DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard"]
    for setting in [*odd, "extra_float_digits = -3", "bytea_output = escape"]:
        on_postgres.sql(f"ALTER DATABASE {on_postgres.connection.options['database']} SET {setting}")
    comes_back(on_postgres, names, "SELECT things::text FROM things ORDER BY id")


def test_mysql_keeps_each_type_whatever_the_settings(on_mysql):
    names = fill(on_mysql, MYSQL)
    exact = [f"{name} * 1e0" if "float" in kind else name for name, kind in zip(names, MYSQL, strict=True)]
    dump = f"SELECT id, {', '.join(f'HEX(CAST({value} AS BINARY))' for value in exact)} FROM things ORDER BY id"
    [(mode,)] = on_mysql.sql("SELECT @@global.sql_mode")
    on_mysql.sql("SET GLOBAL time_zone = '-03:30', GLOBAL sql_mode = 'TRADITIONAL,PAD_CHAR_TO_FULL_LENGTH'")
    try:
        comes_back(on_mysql, names, dump)
    finally:
        on_mysql.sql(f"SET GLOBAL time_zone = 'SYSTEM', GLOBAL sql_mode = '{mode}'")


KEYS = {
    "sqlite": {"BLOB": SQLITE[1:3] + SQLITE[4:], "TEXT COLLATE NOCASE": ["'a'", "'B'"]},
    "postgres": {kind: POSTGRES[kind][:2] for kind in ("char(4)", "float8", "bytea", "timestamptz", "int[]")},
    "mysql": {
        **{kind: MYSQL[kind] for kind in ("float", "bit(64)", "date", "timestamp(3) NULL", "time(1)", "year")},
        "varchar(4) CHARSET cp932 COLLATE cp932_bin": ["x'8790'", "x'81e0'"],
        "varbinary(4)": ["x'ff'", "x'fe'"],
        "enum('2', '1')": ["'1'", "'2'"],
        "decimal(30)": [str(10**29), str(10**29 + 1)],
    },
}


def test_a_row_is_found_by_a_key_of_any_type(user_db):
    names = []
    for kind, values in KEYS[user_db.dialect].items():
        names.append(name := f"t{len(names)}")
        user_db.sql(f"CREATE TABLE {name} (k {kind.removesuffix(' NULL')} PRIMARY KEY, n integer)")
        user_db.sql(*(f"INSERT INTO {name} (k, n) VALUES ({value}, {n})" for n, value in enumerate(values)))
    record = user_db.record(names, *(f"UPDATE {name} SET n = n + 100" for name in names))
    done, _ = undo(record)
    assert fates(done) == {"restored": sum(map(len, KEYS[user_db.dialect].values()))}
    assert all(user_db.sql(f"SELECT n FROM {name} WHERE n >= 100") == [] for name in names)


def test_sqlite_keeps_the_order_of_rows_unless_later_ones_have_their_place(on_sqlite):
    order = "SELECT _rowid_, k FROM t ORDER BY 1"
    on_sqlite.sql("CREATE TABLE t (k TEXT PRIMARY KEY, rowid)", "INSERT INTO t VALUES ('c', 1), ('a', 2), ('b', 3)")
    first = on_sqlite.sql(order)
    undo(on_sqlite.record(["t"], "REPLACE INTO t VALUES ('c', 1)", "DELETE FROM t WHERE k = 'a'"))
    assert on_sqlite.sql(order) == first
    undo(on_sqlite.record(["t"], "DELETE FROM t", "INSERT INTO t VALUES ('a', 2), ('b', 3), ('c', 1)"))
    assert on_sqlite.sql(order) == first

    record = on_sqlite.record(["t"], "DELETE FROM t")
    on_sqlite.sql("INSERT INTO t VALUES ('later', 4)")
    undo(record)
    assert on_sqlite.sql(order) == [(1, "later"), (2, "a"), (3, "b"), (4, "c")]


def test_mysql_keeps_an_id_of_zero_and_a_stamp(on_mysql):
    on_mysql.sql(
        """CREATE TABLE t (id integer AUTO_INCREMENT PRIMARY KEY, n integer, twice integer AS (n * 2),
            stamp timestamp NOT NULL DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP)""",
        "INSERT INTO t (id, n) VALUES (0, 1), (1, 2), (2, 3), (3, 4)",
    )
    on_mysql.comes_back(["t"], "UPDATE t SET n = n + 5, stamp = stamp", "DELETE FROM t WHERE id = 0")
    on_mysql.comes_back(["t"], "UPDATE t SET n = n + 5")


def test_postgres_keeps_identities_and_partitions_and_moves_a_restarted_sequence_on(on_postgres):
    on_postgres.sql(
        """CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, side int, n int,
            twice int GENERATED ALWAYS AS (n * 2) STORED, PRIMARY KEY (id, side)) PARTITION BY LIST (side)""",
        "CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1)",
        "CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2)",
        "INSERT INTO t (side, n) VALUES (1, 1), (1, 2), (2, 3)",
    )
    on_postgres.comes_back(["t"], "UPDATE t SET side = 3 - side")
    on_postgres.comes_back(["t"], "UPDATE t SET id = DEFAULT WHERE n = 1")
    undo(on_postgres.record(["t"], "TRUNCATE t RESTART IDENTITY"))
    assert on_postgres.sql("INSERT INTO t (side) VALUES (1) RETURNING id") == [(5,)]


def test_odd_names(user_db):
    quote = "`" if user_db.dialect == "mysql" else '"'
    table, key, other = (
        quote + name.replace(quote, quote * 2) + quote for name in ["a.b %s `'\" $1", "? :k", "%(_v)s"]
    )
    user_db.sql(f"CREATE TABLE {table} ({key} varchar(9) PRIMARY KEY, {other} integer UNIQUE, c0 integer, n integer)")
    user_db.sql(f"INSERT INTO {table} VALUES ('a', 1, 1, 1), ('b', 2, 2, 2), ('c', 3, 3, 3)")
    first = user_db.dump(table)
    changes = [f"UPDATE {table} SET {other} = n + 5", f"DELETE FROM {table} WHERE n = 1"]
    undo(user_db.record(["a.b %s `'\" $1"], *changes, f"INSERT INTO {table} VALUES ('d', 1, 4, 4)"))
    assert user_db.dump(table) == first
