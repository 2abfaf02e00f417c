"""A write's record on PostgreSQL and MySQL is compared with the whole tables, as they were and as they became."""

import time
from collections import Counter
from contextlib import nullcontext
from functools import partial

import pymysql
import pytest

from taskagent.tools.builtin import sql_preview, sql_record
from taskagent.tools.builtin.sql import Sql
from taskagent.tools.builtin.sql_record import mysql, postgres, recorder
from taskagent.tools.builtin.sql_record.promise import promise_of
from taskagent.tools.connections.mysql_session import MySQLSession
from taskagent.tools.connections.postgres import PostgreSQLSession
from taskagent.tools.connections.sql import database
from taskagent.tools.connections.sqlite import SQLiteSession
from taskagent.tools.errors import NotRecorded, ToolError
from taskagent.tools.models import seal
from taskagent.tools.tool import Grant
from taskagent.tools.undo.record import NotKept
from taskagent.tools.undo.rows import recording
from taskagent.tools.undo.rows.access import access_to
from taskagent.tools.undo.rows.access.access import Access

SCHEMA = [
    """CREATE TABLE teams (id integer PRIMARY KEY, code varchar(9) NOT NULL UNIQUE, size integer, parent integer,
        FOREIGN KEY (parent) REFERENCES teams (id) ON DELETE CASCADE)""",
    """CREATE TABLE seats (team integer, place integer, label varchar(9), PRIMARY KEY (team, place),
        FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE ON UPDATE CASCADE)""",
    """CREATE TABLE people (id {serial} PRIMARY KEY, team integer, place integer, code varchar(9), seen {time},
        FOREIGN KEY (team, place) REFERENCES seats (team, place) ON DELETE SET NULL ON UPDATE CASCADE,
        FOREIGN KEY (code) REFERENCES teams (code) ON DELETE CASCADE ON UPDATE SET NULL)""",
]
ROWS = [
    "INSERT INTO teams VALUES (1, 'a', 5, NULL), (2, 'b', 5, 1), (3, 'c', 7, 2), (4, 'd', 5, NULL), (5, 'e', 9, NULL)",
    "INSERT INTO seats VALUES (1, 1, 'x'), (3, 1, 'y'), (3, 2, NULL), (4, 1, 'z'), (5, 1, 'w')",
    """INSERT INTO people (team, place, code, seen) VALUES
        (3, 1, NULL, '2020-01-01'), (4, 1, 'd', '2020-01-02'), (5, 1, 'c', NULL), (3, 2, 'a', '2037-01-01')""",
]
TYPES = {
    "postgres": {"serial": "serial", "time": "timestamptz"},
    "mysql": {"serial": "integer AUTO_INCREMENT", "time": "datetime"},
}
TABLES = ["teams", "seats", "people"]
EVERYWHERE = [
    "INSERT INTO teams VALUES (6, 'f', 1, 5), (7, 'g', NULL, 6) -- 100% new",
    "INSERT INTO people (team, place) SELECT team, place FROM seats WHERE team > 3",
    "UPDATE teams SET size = 5, code = code WHERE id > 1",
    "UPDATE teams SET code = concat(code, '%') WHERE size = 5",
    "UPDATE teams SET size = 0, id = id + 10 + size WHERE id > 2",
    "DELETE FROM teams WHERE id = 1",
    "DELETE FROM teams WHERE id = 9",
    "DELETE FROM people WHERE seen < now() RETURNING code, id + 1 AS next, code",
    """INSERT INTO seats VALUES (5, 2, 'new'); UPDATE people SET team = 5, place = 2 WHERE team = 3;
        UPDATE teams SET id = 8 WHERE id = 5; DELETE FROM teams WHERE id = 8;
        INSERT INTO teams (id, code) VALUES (5, 'e'); SELECT count(*) AS n FROM seats""",
    "TRUNCATE people",
]
FORMS = {
    "postgres": [
        "UPDATE people p SET code = t.code FROM teams t WHERE t.id = p.team RETURNING *",
        "DELETE FROM seats USING teams WHERE id = team AND size = 7",
        "UPDATE teams SET id = id + place * 20 FROM seats WHERE team = id AND id > 3",
        """INSERT INTO teams AS t VALUES (4, 'D', 1, NULL), (6, 'f', 1, NULL), (1, 'A', 1, NULL)
            ON CONFLICT (id) DO UPDATE SET id = excluded.id, code = excluded.code WHERE t.id > 1 RETURNING code""",
        "INSERT INTO teams VALUES (4, 'D', 1, NULL), (6, 'f', 1, NULL) ON CONFLICT DO NOTHING",
        """WITH gone (n, c) AS (DELETE FROM teams WHERE id > 3 RETURNING id, code),
            grown AS (UPDATE teams SET size = 99 WHERE id = 1)
            INSERT INTO teams SELECT n + 10, upper(c) FROM gone""",
        "WITH gone AS (DELETE FROM seats WHERE team = 3 RETURNING label, 1 + 1) SELECT * FROM gone ORDER BY 1 DESC",
        "WITH gone AS (DELETE FROM people RETURNING *) SELECT id FROM gone WHERE false",
        """MERGE INTO teams t USING (VALUES (3, 'c'), (4, 'D'), (9, 'i')) s (id, code) ON t.id = s.id
            WHEN MATCHED AND size = 7 THEN DELETE WHEN MATCHED THEN UPDATE SET code = s.code
            WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.code)""",
        """MERGE INTO teams USING (VALUES (2), (3)) s (n) ON id = n
            WHEN MATCHED AND id = 2 THEN DELETE WHEN MATCHED THEN UPDATE SET size = 0""",
        "MERGE INTO teams USING (VALUES (20)) s (n) ON id = n WHEN NOT MATCHED THEN INSERT VALUES (21, 'u')",
        "DELETE FROM seats WHERE team = 4; TRUNCATE teams RESTART IDENTITY CASCADE; INSERT INTO teams VALUES (1, 'z');"
        "UPDATE teams SET code = 'y'",
    ],
    "mysql": [
        "UPDATE people p JOIN teams t ON t.id = p.team SET p.code = t.code",
        "DELETE seats FROM teams LEFT JOIN seats ON id = team WHERE size <> 9",
        "UPDATE teams SET size = 0 ORDER BY size DESC LIMIT 3",
        "DELETE FROM seats LIMIT 2",
        "INSERT IGNORE INTO teams VALUES (4, 'x', 1, NULL), (6, 'f', 1, NULL), (7, 'D', 1, NULL)",
        "INSERT INTO teams VALUES (9, 'D', 1, NULL), (6, 'f', 1, NULL), (6, 'g', 2, NULL), (5, 'e', 9, NULL)"
        "ON DUPLICATE KEY UPDATE size = VALUES(size), id = LAST_INSERT_ID(id)",
        "INSERT INTO seats SELECT id, 1, code FROM teams ON DUPLICATE KEY UPDATE label = VALUES(label)",
        "REPLACE INTO teams VALUES (4, 'e', 1, NULL), (3, 'c', 7, 2), (6, 'f', 1, NULL)",
        "INSERT INTO people (id, code) VALUES (NULL, 'a'), (0, 'b'), (-5, 'c') RETURNING code",
    ],
}


class Site:
    def __init__(self, user_db, propose):
        self.db, self.sql, self.dialect = user_db, user_db.sql, user_db.dialect
        self.propose = lambda query: propose("sql", query=query)
        link, deadline = user_db.link, time.monotonic() + 600
        sessions = {
            "sqlite": lambda: SQLiteSession(link),
            "postgres": lambda: PostgreSQLSession(link, deadline),
            "mysql": lambda: MySQLSession(link, link.cursor(), deadline),
        }
        self.access = access_to(database(user_db.connection), sessions[self.dialect]())

    def fill(self):
        self.sql(*(f"DELETE FROM {name}" for name in TABLES), *ROWS)

    def rows(self, tables):
        with self.db.link.transaction() if self.dialect == "postgres" else nullcontext():
            return Counter((name, row) for name in tables for row in self.access.rows(self.access.shape("", name)))

    def rehearse(self, query):
        """The last result and the rows, if it is run with no record."""
        self.sql("BEGIN")
        results = list(map(self.access.session.execute, self.access.database.statements(query)))
        rows = self.rows(TABLES)
        self.sql("ROLLBACK")
        return results[-1], rows

    def record(self, query):
        """Runs it as a call that was promised an undo, and has no count to keep to."""
        records, tool = [], Sql([self.db.connection], joins_files=False)
        grant = Grant(None, {"kinds": ["write"], "undo": "wholly"}, keep=records.append)
        return tool.run({"query": query, "connection": "shop"}, grant), *records

    def check(self, query, tables=TABLES):
        """Runs a query or a proposed call, and sees that its record is the difference in these tables."""
        before = self.rows(tables)
        result, record = self.record(query) if isinstance(query, str) else (query.run(), *query.records)
        after = self.rows(tables)
        assert sides(record) == (before - after, after - before), query
        return result, record

    def as_clerk(self, *grants):
        """Makes the connection that of a user with only these rights."""
        name = f"clerk_{self.sql('SELECT current_database()')[0][0]}" if self.dialect == "postgres" else "clerk"
        if self.dialect == "postgres":
            self.sql(f"CREATE ROLE {name} LOGIN PASSWORD 'word'", *(f"GRANT {one} TO {name}" for one in grants))
        else:
            user = f"{name}@localhost"
            self.sql(f"DROP USER IF EXISTS {user}", f"CREATE USER {user} IDENTIFIED BY 'word'")
            self.sql(*(f"GRANT {one} TO {user}" for one in grants))
        connection = self.db.connection
        connection.options["user"], connection.sealed = name, seal({"password": "word"})
        connection.save()
        return name


def sides(record):
    pairs = [(table["label"], pair) for table in record.content["tables"] for pair in table["rows"]]
    old, new = (Counter((name, tuple(pair[side])) for name, pair in pairs if pair[side]) for side in (0, 1))
    return old - new, new - old


@pytest.fixture(params=["postgres", "mysql"])
def site(request, propose, monkeypatch):
    monkeypatch.setattr(sql_preview, "PREVIEW_SECONDS", 60)
    monkeypatch.setattr(sql_record, "PROMISE_SECONDS", 60)
    site = Site(request.getfixturevalue(f"on_{request.param}"), propose)
    types = TYPES.get(site.dialect, {"serial": "integer", "time": "text"})
    site.sql(*(one.format(**types) for one in SCHEMA), *ROWS)
    user = site.db.connection.options.get("user")
    yield site
    if site.dialect == "postgres" and (clerk := site.db.connection.options["user"]) != user:
        site.sql(f"DROP OWNED BY {clerk}", f"DROP ROLE {clerk}")


def only(*dialects):
    return pytest.mark.parametrize("site", dialects, indirect=True)


def before_the_write(monkeypatch, act):
    """Does it once, just before the statement itself is sent: after whatever was read to find its rows."""
    waiting = [act]

    def after_another(run, *args):
        while waiting:
            waiting.pop()()
        return run(*args)

    for module, name in [(postgres, "run_returning"), (postgres, "run_plainly"), (mysql, "run_plainly")]:
        monkeypatch.setattr(module, name, partial(after_another, getattr(module, name)))


def test_each_form_has_its_own_effect_and_result_and_a_whole_record(site, monkeypatch):
    site.rows(TABLES)
    # The tables stay as they are, and reading the catalogue for each form would take half of the time.
    monkeypatch.setattr(Access, "shape", staticmethod(site.access.shape))
    for query in [*EVERYWHERE, *FORMS[site.dialect]]:
        site.fill()
        is_repeatable = not query.startswith(("TRUNCATE", "INSERT INTO people"))
        expected = site.rehearse(query) if is_repeatable else None
        result, record = site.check(query)
        assert record.undoability.extent == "wholly", (query, record.undoability)
        if expected:
            assert site.rows(TABLES) == expected[1], query
            # The tool adds up a call's counts, and on MySQL it counts the rows that were matched.
            is_alike = ";" not in query and not (site.dialect == "mysql" and "UPDATE" in query)
            assert result == expected[0] | ({} if is_alike else {"rows_affected": result["rows_affected"]}), query


def test_a_changed_key_and_its_cascade_are_recorded_as_the_same_rows(site):
    record = site.check("UPDATE teams SET id = 40 WHERE id = 4")[1]
    keys = {one["label"]: [(str(old[0]), str(new[0])) for old, new in one["rows"]] for one in record.content["tables"]}
    assert keys == {"teams": [("4", "40")], "seats": [("4", "40")], "people": [("2", "2")]}


@only("mysql")
def test_inserts_are_found_without_returning(site, monkeypatch):
    monkeypatch.setattr(MySQLSession, "has_returning", False)
    for query in [
        *EVERYWHERE[:2],
        "INSERT INTO people SET code = 'a'",
        "INSERT INTO seats SELECT id, 7, '' FROM teams",
    ]:
        site.check(query)
    site.sql("CREATE TABLE tokens (id char(36) DEFAULT (uuid()) PRIMARY KEY, n integer)")
    assert "cannot be told" in site.propose("INSERT INTO tokens (n) VALUES (1)").promise.gaps[0]


@only("postgres")
def test_a_function_that_chooses_rows_runs_once_for_each(site):
    site.sql("CREATE SEQUENCE turns")
    result, _record = site.check("UPDATE teams SET size = 0 WHERE nextval('turns') % 2 = 0")
    assert (result, site.sql("SELECT last_value FROM turns")) == ({"rows_affected": 2}, [(5,)])


@only("postgres")
def test_keys_are_read_whatever_the_session_prints(site):
    name = site.sql("SELECT current_database()")[0][0]
    site.sql(
        f"ALTER DATABASE {name} SET timezone = 'Asia/Kolkata'", f"ALTER DATABASE {name} SET datestyle = 'SQL, DMY'"
    )
    site.sql("CREATE TABLE ticks (at timestamptz PRIMARY KEY, n integer)", "INSERT INTO ticks VALUES ('2030-01-02', 1)")
    site.check("UPDATE ticks SET at = at + interval '1 day'", ["ticks"])
    site.check("UPDATE ticks SET n = 2; INSERT INTO ticks VALUES ('03/04/2030', 3); DELETE FROM ticks", ["ticks"])


def test_a_row_is_recorded_as_another_writer_left_it_at_the_last_moment(site, monkeypatch):
    def meddle():
        site.sql("UPDATE people SET seen = NULL WHERE team = 4")
        if site.dialect == "postgres":
            site.sql("UPDATE seats SET label = 'theirs'", "INSERT INTO people (team, place) VALUES (4, 1)")
        else:
            with pytest.raises(pymysql.OperationalError, match=r"Lock wait|NOWAIT"):
                site.sql("SELECT * FROM seats WHERE team = 4 FOR UPDATE NOWAIT")
        latest.update(site.rows(TABLES))

    latest = Counter()
    before_the_write(monkeypatch, meddle)
    record = site.record("DELETE FROM seats WHERE team = 4")[1]
    assert sides(record) == (latest - site.rows(TABLES), site.rows(TABLES) - latest)


@only("postgres")
def test_a_row_that_was_not_there_to_be_picked_makes_the_write_start_again(site, monkeypatch):
    call = site.propose("UPDATE people SET id = id + 100")
    call.preview = None
    before_the_write(monkeypatch, lambda: site.sql("INSERT INTO people (code) VALUES ('a')"))
    with pytest.raises(NotRecorded, match="Another writer") as failure:
        call.run()
    assert failure.value.may_work_later
    assert (call.records, site.sql("SELECT max(id) FROM people")) == ([], [(5,)])
    site.check(call)


@only("mysql")
def test_a_row_that_comes_to_match_unseen_makes_the_write_start_again(site, monkeypatch):
    site.sql("CREATE TABLE chosen (id integer PRIMARY KEY)", "INSERT INTO chosen VALUES (4)")
    call = site.propose("UPDATE teams SET size = 0 WHERE id = (SELECT max(id) FROM chosen)")
    before_the_write(monkeypatch, lambda: site.sql("INSERT INTO chosen VALUES (5)"))
    with pytest.raises(NotRecorded, match="Another writer") as failure:
        call.run()
    assert failure.value.may_work_later
    assert (call.records, site.sql("SELECT count(*) FROM teams WHERE size = 0")) == ([], [(0,)])
    site.check(call)


@only("postgres")
def test_what_triggers_change_is_named_before_and_after(site):
    site.sql(
        "CREATE TABLE log (n integer) PARTITION BY RANGE (n)",
        "CREATE TABLE log_all PARTITION OF log DEFAULT",
        """CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO log VALUES (1); UPDATE teams SET size = -1 WHERE id = NEW.team; RETURN NULL; END $$""",
        """CREATE CONSTRAINT TRIGGER noted AFTER UPDATE ON seats DEFERRABLE INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION note()""",
    )
    call = site.propose("UPDATE teams SET id = 40 WHERE id = 4")
    assert call.promise.gaps == ("The trigger noted may make other changes, which would stay.",)
    gaps = site.check(call)[1].undoability.gaps
    assert gaps[1:] == tuple(f"It made further changes to {name}, which may stay." for name in ("log", "teams"))
    assert site.sql("SELECT count(*) FROM log") == [(1,)]


@only("postgres")
def test_a_row_that_moves_to_another_partition_is_one_row(site):
    site.sql(
        "CREATE TABLE days (n integer PRIMARY KEY) PARTITION BY RANGE (n)",
        "CREATE TABLE early PARTITION OF days FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE late PARTITION OF days DEFAULT",
        "INSERT INTO days VALUES (1), (2)",
    )
    record = site.check("UPDATE days SET n = n * 7", ["days"])[1]
    assert (record.undoability.extent, len(record.content["tables"][0]["rows"])) == ("wholly", 2)
    assert site.propose("DELETE FROM late; DELETE FROM days").promise.extent == "not"


def test_a_stored_function_is_named(site):
    body = {
        "postgres": "LANGUAGE sql AS 'DELETE FROM people; SELECT 1'",
        "mysql": "BEGIN DELETE FROM people; RETURN 1; END",
    }
    site.sql(f"CREATE FUNCTION tidy() RETURNS integer {body[site.dialect]}")
    call = site.propose("UPDATE teams SET size = tidy() WHERE id = 1")
    assert call.promise.gaps == ("The function tidy may make other changes, which would stay.",)
    gaps = site.check(call, ["teams"])[1].undoability.gaps
    assert any("people" in gap for gap in gaps) == (site.dialect == "postgres")


@only("sqlite", "postgres", "mysql")
def test_the_card_says_what_will_not_be_possible(site):
    site.sql("CREATE TABLE notes (team integer, FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE)")
    site.sql("CREATE VIEW small AS SELECT * FROM teams", "INSERT INTO notes VALUES (4)")
    cases = [
        ("DELETE FROM notes", "not", "notes has no key"),
        ("DELETE FROM teams WHERE id = 4", "partly", "notes has no key"),
        ("INSERT INTO notes VALUES (5); UPDATE teams SET size = 1", "partly", "notes has no key"),
        ("ALTER TABLE teams ADD more integer", "not", "ALTER TABLE is not recorded"),
        ("CALL tidy()", "not", "procedure"),
        ("frobnicate teams", "not", "FROBNICATE is not recorded"),
    ]
    if site.dialect != "sqlite":
        cases += [("UPDATE small SET size = 1", "not", "small is not an ordinary table")]
    if site.dialect != "mysql":
        cases += [("CREATE TABLE copy AS SELECT * FROM people; DELETE FROM people", "partly", "it creates would stay")]
    else:
        site.sql("CREATE TABLE old (id integer PRIMARY KEY) ENGINE = MyISAM")
        cases += [("DELETE FROM old; DELETE FROM people", "not", "MyISAM")]
        cases += [("DELETE FROM people WHERE rand() < 0.5", "not", "chance or a function")]
    for query, extent, words in cases:
        call = site.propose(query)
        assert (call.promise.extent, words in call.promise.gaps[0]) == (extent, True), (query, call.promise)
        if extent == "partly":
            assert site.check(call)[1].undoability == call.promise


@only("sqlite", "postgres", "mysql")
def test_the_size_is_told_beforehand_with_cascades_and_bytes(site, monkeypatch):
    monkeypatch.setattr(recording, "MAX_ROWS", 4)
    queries = ["UPDATE teams SET size = 1", "DELETE FROM teams WHERE id = 1", "DELETE FROM teams WHERE id = 5"]
    assert [site.propose(query).promise.extent for query in queries] == ["not", "not", "wholly"]
    monkeypatch.setattr(recorder, "MAX_BYTES", 10)
    call = site.propose(queries[2])
    assert "more than the 4 rows" in call.promise.gaps[0]
    assert (call.run(), call.records) == ({"rows_affected": 1}, [])


def test_a_write_that_outgrows_its_record_is_rolled_back(site, monkeypatch):
    before = site.rows(TABLES)
    for limit in [(recording, "MAX_ROWS", 2), (recorder, "MAX_BYTES", 10)]:
        with monkeypatch.context() as patch:
            patch.setattr(*limit)
            for query in ("DELETE FROM teams WHERE id = 1", "UPDATE teams SET size = 0", "TRUNCATE people"):
                with pytest.raises(NotRecorded, match="that a record holds"):
                    site.record(query)
    assert site.rows(TABLES) == before


def test_nothing_is_final_before_its_record_is_kept(site):
    class Away(list):
        def append(self, record):
            raise NotKept("The record could not be stored.")

    before = site.rows(TABLES)
    for query in ("DELETE FROM people", "TRUNCATE people"):
        call = site.propose(query)
        call.records = Away()
        with pytest.raises(NotKept):
            call.run()
        assert site.rows(TABLES) == before


def test_a_faulty_statement_gives_the_databases_own_error(site):
    for query, words in [
        ("DELETE FROM teams WHERE sise = 1", "sise"),
        ("UPDATE teams SET code = 'a'", "(?i)duplicate"),
    ]:
        with pytest.raises(ToolError, match=words) as failure:
            site.record(query)
        assert type(failure.value) is ToolError


def test_a_user_with_few_rights_can_still_write(site):
    site.as_clerk("INSERT ON people", "SELECT, INSERT, DELETE ON seats", "SELECT, DELETE ON teams")
    for query, words in [
        ("INSERT INTO people (id) VALUES (50)", "may not read people"),
        ("DELETE FROM teams WHERE id = 5", "right to INSERT on teams"),
    ]:
        call = site.propose(query)
        assert (call.promise.extent, words in call.promise.gaps[0]) == ("not", True), call.promise
        assert call.run() == {"rows_affected": 1}
    call = site.propose("DELETE FROM seats WHERE team = 3")
    words = {"postgres": "may not read people", "mysql": "may not see every foreign key"}[site.dialect]
    assert any(words in gap for gap in call.promise.gaps), call.promise
    assert site.check(call, ["seats"])[1].undoability == call.promise


@only("postgres")
def test_row_security_and_a_refused_second_connection(site, monkeypatch):
    site.sql("ALTER TABLE seats ENABLE ROW LEVEL SECURITY", "CREATE POLICY own ON seats USING (team = 1)")
    clerk = site.as_clerk("ALL ON seats, people")
    call = site.propose("UPDATE seats SET label = 'mine'")
    assert (call.promise.extent, "Row security" in call.promise.gaps[0], call.run()) == (
        "not",
        True,
        {"rows_affected": 1},
    )
    call = site.propose("UPDATE people SET seen = NULL")
    before_the_write(monkeypatch, lambda: site.sql(f"ALTER ROLE {clerk} CONNECTION LIMIT 1"))
    with pytest.raises(NotRecorded, match="second connection"):
        call.run()
    assert site.sql("SELECT count(seen) FROM people") == [(3,)]


def test_a_user_who_may_open_one_connection_is_told_beforehand(site):
    clerk = site.as_clerk("SELECT, INSERT, UPDATE, DELETE ON people")
    limit = {"postgres": f"{clerk} CONNECTION LIMIT", "mysql": f"{clerk}@localhost WITH MAX_USER_CONNECTIONS"}
    site.sql(f"ALTER USER {limit[site.dialect]} 1")
    with site.db.access() as access:
        promise = promise_of(sql_record.recorder_for(access.database, access.session, ["DELETE FROM people"], None))
    assert (promise.extent, "only one connection" in promise.gaps[0]) == ("not", True)


@only("postgres")
def test_a_table_is_told_from_its_namesake_in_another_schema(site):
    site.sql("CREATE SCHEMA staging", "CREATE TABLE staging.teams AS SELECT * FROM teams")
    site.check("UPDATE teams SET size = 1 FROM staging.teams WHERE public.teams.id = staging.teams.id")


@only("postgres")
def test_a_table_that_is_dropped_and_made_anew_can_be_filled(site):
    call = site.propose("DROP TABLE people; CREATE TABLE people (name text); INSERT INTO people VALUES ('Ada')")
    assert (call.run(), call.promise.extent) == ({"rows_affected": 1}, "partly")
    assert call.records[0].undoability == call.promise


@only("postgres")
def test_a_sound_statement_that_cannot_be_rewritten_is_not_blamed(site):
    site.sql("ALTER TABLE people ADD _taskagent_place integer")
    with pytest.raises(NotRecorded):
        site.record("DELETE FROM people RETURNING *")
