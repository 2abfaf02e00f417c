"""A database's own account of what it holds, read without any of taskagent's code."""

import re
import subprocess


def rows_of(db):
    """For each table, a set of rows in which two values are equal only if they are stored alike."""
    return {name: set(db.sql(query)) for name, query in QUERIES[db.dialect](db)}


def definitions_of(db):
    """With the positions of counters and sequences."""
    if db.dialect == "sqlite":
        entries = db.sql("SELECT name, tbl_name, sql FROM sqlite_master ORDER BY 1")
        has_counters = any(entry[0] == "sqlite_sequence" for entry in entries)
        return entries, db.sql("SELECT * FROM sqlite_sequence ORDER BY 1") if has_counters else []
    if db.dialect == "mysql":
        tables = [db.sql(f"SHOW CREATE TABLE {_quoted(name)}") for name, _ in _mysql(db)]
        return tables, [row[:5] + row[6:] for row in db.sql("SHOW TRIGGERS")]  # without when each was made
    info = db.link.info
    url = f"postgresql://{info.user}:{info.password}@{info.host}:{info.port}/{info.dbname}"
    dump = subprocess.run(["pg_dump", "-s", url], check=True, capture_output=True, text=True).stdout
    positions = db.sql("SELECT schemaname, sequencename, last_value FROM pg_sequences ORDER BY 1, 2")
    return re.sub(r"(?m)^\\.*", "", dump).splitlines(), positions


def _sqlite(db):
    tables = "SELECT name, wr FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    for name, has_no_rowid in db.sql(tables):
        columns = [_quoted(row[1]) for row in db.sql(f"PRAGMA table_xinfo({_quoted(name)})")]
        values = [f"typeof({one}) || iif(typeof({one}) = 'real', quote({one}), hex({one}))" for one in columns]
        yield name, f"SELECT {', '.join(values)}, {'0' if has_no_rowid else 'rowid'} FROM {_quoted(name)}"


def _postgres(db):
    tables = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND oid >= 16384"
    for (name,) in db.sql(tables):
        columns = db.sql(
            f"SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = $${name}$$::regclass "
            "AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        yield name, f"SELECT {', '.join(f'ROW({one})::text' for (one,) in columns)} FROM {name}"


def _mysql(db):
    for name, _kind in db.sql("SHOW FULL TABLES WHERE table_type = 'BASE TABLE'"):
        columns = [(_quoted(row[0]), row[1]) for row in db.sql(f"SHOW COLUMNS FROM {_quoted(name)}")]
        values = [f"HEX(CAST({one}{' * 1e0' * (kind == 'float')} AS BINARY))" for one, kind in columns]
        yield name, f"SELECT {', '.join(values)} FROM {_quoted(name)}"


def _quoted(name):
    return f"`{name.replace('`', '``')}`"


QUERIES = {"sqlite": _sqlite, "postgres": _postgres, "mysql": _mysql}
