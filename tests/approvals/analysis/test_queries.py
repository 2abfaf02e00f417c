"""Text that a tool may run. The queries here are only ever analysed, never run."""

import pytest

from approvals.analysis import Call, Kind, analyse

READS = [
    "select count(*) from parcels",
    "MATCH (p:Parcel {state: 'delete'})-[:SENT_BY]->(s) RETURN s.name, count(p)",
    "SELECT ?s WHERE { ?s ?p ?o } LIMIT 3",
    "query Late($n: Int = 3) { parcels(first: $n) { id ...Parts } }",
    "g.V().hasLabel('parcel').count()",
    "db.parcels.find({weight: {$gt: 2}}).limit(3)",
    "Parcels | where at > ago(1h) | summarize count() by depot",
    'from(bucket: "a") |> range(start: -1h) |> mean()',
    "HGETALL parcel:7",
    "depot = north AND note ~ 'remove me'",
    "Which parcels are late?",
]
OTHERS = [
    "frobnicate",
    "frobnicate parcels",
    "sp_tidy",
    "a:shutdown",
    "match (p) set p.late = true return p",
    "match (p) return tools.tidy(p)",
    "match (p) where p.a = '\\'' remove p.b return p //'",
    "LOAD <http://example.org/a>",
    "mutation{tidy}",
    "{ db.parcels.drop() }",
    "g.V().sideEffect(drop())",
    'g.V().has("${tidy()}")',
    'db.parcels.aggregate([{"$out": "b"}])',
    "Parcels | outputlookup b",
    ".drop table Parcels",
    'from(bucket: "a") |> to(bucket: "b")',
    "GET a\nDEL a",
    '{"drop": "parcels"}',
    "FOR p IN parcels REMOVE p IN parcels",
    "match (p) set:Late return p",
    "match (p) where p.a = 1delete p return 1",
    "select * {a} update parcels set late = 1",
    "info drop table parcels",
    "what delete from parcels",
]


@pytest.mark.parametrize("key", ["query", "q", "user_query_text", "aql", "input", "anything"])
def test_a_query_tool_passes_only_what_is_recognised(key):
    def passes(text):
        return analyse(Call("depot__query", {key: text}, annotations={"readOnlyHint": True})).read_only

    assert [text for text in READS + OTHERS if passes(text)] == READS


@pytest.mark.parametrize(
    "call",
    [
        Call("depot__get_rows", {"text": "truncate table parcels"}),
        Call("depot__get_rows", {"where": "1 = 1; drop table parcels"}),
        Call("depot__get_rows", {"query": "purge_parcels"}),
        Call("depot__get_rows", {"query": "a " * 3000 + "; drop table parcels"}),
        Call("depot__list_rows", {"query": "drop table parcels"}),
        Call("depot__search", {"query": "drop table parcels"}, "Takes SQL."),
        Call("depot__search", {"query": "source=a | collect index=b"}),
        Call("neo4j__search", {"query": "match (p) remove p.a"}),
        Call("mongo__query", {"query": {"drop": "parcels"}}),
        Call("calculate", {"expression": "__import__('os').system('a')"}),
        Call("run_script", {"code": "{ a }"}),
        Call("memory__execute_query", {"query": "del a"}),
        Call("depot__execute_query", {"query": "tidy_parcels"}, "Executes SQL or PromQL."),
    ],
    ids=lambda call: call.tool,
)
def test_a_program_is_noticed_in_other_tools(call):
    assert not analyse(call).read_only


@pytest.mark.parametrize(
    "call",
    [
        Call("desk__get_ticket", {"id": "T-1", "page_token": "abc"}, "Gets a ticket. Requires an API key."),
        Call("web__search", {"query": "drop table syntax | rotate a password"}),
        Call("web__search", {"query": "late parcels", "site": "example.org"}),
        Call("code__find_symbol", {"name_path": "Mailer/password"}),
        Call("mail__list_messages", {"q": "update from:ada is:unread"}),
        Call("handbook__query_docs", {"query": "create an account"}),
        Call("handbook__query", {"query": "parental leave in Norway"}, "Searches the handbook."),
        Call("metrics__query", {"query": 'sum(rate(hits{job="a"}[5m]))'}, "Runs a PromQL query."),
        Call("metrics__execute_query", {"query": "max(load)"}, "Executes a PromQL query."),
        Call("shop__query_orders", {"status": "open", "customer": "Ada L"}),
        Call("pages__query_database", {"database_id": "a", "filter": {"equals": "In progress"}}),
        Call("get_forecast", {"q": "St John's, CA"}),
        Call("calculate", {"expression": "sqrt(2) * (3 + 4)"}),
        Call("think", {"thought": "Select the best, then delete the rest"}),
    ],
    ids=lambda call: call.tool,
)
def test_searches_and_look_ups_pass(call):
    assert analyse(call).read_only


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ("select top 3 len([name]), getdate() from [dbo].[parcels]", Kind.READ),
        ("select sum(input_tokens), max(password_changed_at), account_key from calls", Kind.READ),
        ("select 2 reconfigure", Kind.UNKNOWN),
        ("select * from parcels exec(a)", Kind.UNKNOWN),
        ("set statement_timeout = 1 shutdown", Kind.UNKNOWN),
        ("show parcels drop table parcels", Kind.UNKNOWN),
        ("describe parcels shutdown", Kind.UNKNOWN),
        ("copy parcels to stdout exec tidy", Kind.UNKNOWN),
        ("explain update parcels set a = 1 drop table parcels", Kind.UNKNOWN),
        ("show create table parcels", Kind.READ),
        ("describe table depot.north.parcels", Kind.READ),
        ("select 2 // '\n; drop table a --'", Kind.UNKNOWN),
        ("select [a]]'] /* /* */ ' */; drop table a --'", Kind.DELETE),
        ("select * from parcels with (tablockx)", Kind.WRITE),
        ("select a.api_key from accounts a", Kind.SECRET),
        ('select * from "auth"."users"', Kind.SECRET),
        ("copy oauth_tokens to stdout", Kind.SECRET),
        ("select setting from pg_settings where name = 'mail.password'", Kind.SECRET),
    ],
)
def test_sql_for_a_database_that_is_not_named(query, kind):
    assert analyse(Call("depot__run_sql", {"sql": query})).kind is kind


@pytest.mark.parametrize(
    ("query", "dialect"),
    [
        (r"select 'a\'; drop table a; -- '", "mysql"),
        (r"""select '\'', "a\"; drop table a; -- " """, "mysql"),
        (r"select 'a\''; drop table a; -- '", "postgres"),
    ],
)
def test_a_server_that_is_not_ours_may_read_quotes_in_any_mode(query, dialect):
    assert analyse(Call(f"{dialect}__query", {"sql": query})).kind is Kind.DELETE
    assert analyse(Call(f"{dialect}__query", {"sql": r"select 'it\'s', 'a\\b' -- '"})).kind is not Kind.DELETE
