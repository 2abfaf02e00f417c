import pytest
from jsonschema import Draft202012Validator

from taskagent.tools.catalogue import available_tools
from taskagent.tools.models import Connection

pytestmark = pytest.mark.django_db
ALWAYS = {"read_file", "list_files", "write_file", "delete_file", "chart", "send_email"}
ALWAYS |= {"query_table", "export_table", "fill_template", "zip", "lint", "commit_edits"}


def test_tools_appear_with_their_connections():
    assert set(available_tools()) == ALWAYS
    for kind in ("sql", "http", "shell"):
        Connection.objects.create(kind=kind, name="one")
    assert set(available_tools()) == ALWAYS | {"sql", "describe_database", "http_fetch", "shell"}


def test_every_schema_can_become_a_labelled_form():
    for kind in ("sql", "http", "shell"):
        Connection.objects.create(kind=kind, name="one")
    for tool in available_tools().values():
        Draft202012Validator.check_schema(tool.schema)
        assert all(field["title"] and field["description"] for field in tool.schema["properties"].values())


def test_built_in_tools_cost_one_query_beside_mcp(django_assert_max_num_queries):
    for name in "abc":
        Connection.objects.create(kind="sql", name=name, options={"engine": "sqlite"})
    with django_assert_max_num_queries(2):
        assert available_tools()["sql"].schema["properties"]["connection"]["enum"] == ["a", "b", "c"]
