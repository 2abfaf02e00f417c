"""The queries here are only ever analysed, never run."""

import pytest

from approvals.analysis import Flag, Kind
from approvals.analysis.sql import analyse_sql

READS = {
    None: [
        "\ufeffSELECT region, sum(total) FROM orders GROUP BY 1 HAVING count(*) > 2;",
        "with t(a) as (select 1) select rank() over (partition by a order by a) from t",
        "select 'drop table a; --', \"delete\", o.update from orders o -- ; delete from a",
        "select `total` from orders",
        "select data #>> '{a}' from events",
        "(select 1) union (select 2)",
        "begin; select 1; commit",
        "explain update orders set total = 0 where id = 1",
    ],
    "postgresql": [
        "select date_trunc('month', at), percentile_cont(0.5) within group (order by total::numeric(9, 2)) from orders",
        "select count(*) filter (where a = any(array[1])) from generate_series(1, 3) as g(a)",
        "select pg_catalog.pg_size_pretty(pg_total_relation_size('orders')), $a$ ; drop table a $a$",
        "explain (analyze, format json) select 1",
        "set statement_timeout = '5s'; show all",
        "copy (select 1) to stdout with csv",
        "table orders",
    ],
    "mysql": [
        "select date_format(at, '%Y'), group_concat(a separator ','), insert(a, 1, 2, 'b') from b # ; drop table a",
        "show create table orders",
        "describe shop.orders",
    ],
    "sqlite": [
        "select strftime('%Y', at), julianday('now'), replace([delete], 'a', 'b') from orders",
        "pragma main.table_info(orders)",
        "pragma user_version",
        "explain query plan select 1",
    ],
}
OTHERS = [
    ("with gone as (delete from a returning *) select * from gone", "postgres", Kind.DELETE),
    ("select 1; drop table a", None, Kind.DELETE),
    ("explain analyze delete from a", "postgres", Kind.DELETE),
    ("alter table a drop column b", None, Kind.DELETE),
    ("alter table a alter b drop not null", None, Kind.WRITE),
    ("select * into b from a", "postgres", Kind.WRITE),
    ("select 1 as as into b", "postgres", Kind.WRITE),
    ("select * from a into outfile '/tmp/a'", "mysql", Kind.WRITE),
    ("select * from a for update", None, Kind.WRITE),
    ("select * from pg_terminate_backend(1)", "postgres", Kind.WRITE),
    ("select (1).pg_terminate_backend", "postgres", Kind.WRITE),
    ("select \"nextval\"/**/('a')", "postgres", Kind.WRITE),
    ("copy a from stdin", "postgres", Kind.WRITE),
    ("copy a to '/tmp/a'", "postgres", Kind.WRITE),
    ("pragma user_version = 3", "sqlite", Kind.WRITE),
    ("set transaction read write", "postgres", Kind.WRITE),
    ("set time_zone = 'UTC', global read_only = 1", "mysql", Kind.WRITE),
    ("notify a", "postgres", Kind.SEND),
    ("select pg_read_file('/etc/passwd')", "postgres", Kind.SECRET),
    ("select * from pg_shadow", "postgres", Kind.SECRET),
    ("select * from archive_orders()", None, Kind.UNKNOWN),
    ("with f(a) as (select 1) select f(1)", None, Kind.UNKNOWN),
    ("select app.count(1)", None, Kind.UNKNOWN),
    ("select 1 /*!50000 , 2 */", "mysql", Kind.UNKNOWN),
    ("copy a to program 'true'", "postgres", Kind.UNKNOWN),
    ("do $$ begin end $$", "postgres", Kind.UNKNOWN),
    ("call tidy()", "mysql", Kind.UNKNOWN),
    ("select 1 drop table a", None, Kind.UNKNOWN),
    ("select 1", "oracle", Kind.UNKNOWN),
    ("-- nothing", None, Kind.UNKNOWN),
]


@pytest.mark.parametrize(("query", "dialect"), [(query, dialect) for dialect in READS for query in READS[dialect]])
def test_reads_are_recognised(query, dialect):
    assert analyse_sql(query, dialect).read_only


@pytest.mark.parametrize(("query", "dialect", "kind"), OTHERS)
def test_kinds(query, dialect, kind):
    assert analyse_sql(query, dialect).kind is kind


@pytest.mark.parametrize(
    ("query", "reads_in", "deletes_in"),
    [
        (r"select 'a\'; drop table a; -- '", "mysql", "postgres"),
        (r"select 'a\''; drop table a; -- '", "sqlite", "mysql"),
        ("select 1 /* /* */ ; drop table a; -- */", "postgres", "sqlite"),
        ("select 1 --1; drop table a", "postgres", "mysql"),
        ("select 1 # 1; drop table a", "mysql", "postgres"),
        ("select 1 -- a\r; drop table a", "sqlite", "postgres"),
        ("select 1 /*! ; drop table a */", "sqlite", "mysql"),
    ],
)
def test_with_no_dialect_the_worst_reading_counts(query, reads_in, deletes_in):
    assert analyse_sql(query, reads_in).read_only
    assert analyse_sql(query, deletes_in).kind is analyse_sql(query, None).kind is Kind.DELETE


@pytest.mark.parametrize(
    ("query", "tables", "targets", "flags"),
    [
        ("with t as (select * from shop.a) select * from t join b using (id)", {"shop.a", "b"}, set(), set()),
        ("insert into a (id) select id from b", {"a", "b"}, {"a"}, set()),
        ("update a set b = 1 where id = 2", {"a"}, {"a"}, set()),
        ("update a set b = (select 1 from c where id = 2)", {"a", "c"}, {"a"}, {Flag.NO_WHERE}),
        ("delete from a where 1 = 1", {"a"}, {"a"}, {Flag.NO_WHERE}),
        ("truncate a, b", {"a", "b"}, {"a", "b"}, {Flag.NO_WHERE}),
        ("drop table a, b cascade", {"a", "b"}, {"a", "b"}, {Flag.SCHEMA, Flag.RECURSIVE}),
    ],
)
def test_facts_name_what_is_touched(query, tables, targets, flags):
    facts = analyse_sql(query, "postgres")
    assert (facts.tables, facts.targets, facts.flags) == (tables, targets, flags)


def test_a_statement_is_never_logged(caplog):
    assert analyse_sql("create user app password 'fictional'", "postgres").kind is Kind.WRITE
    assert "fictional" not in caplog.text
