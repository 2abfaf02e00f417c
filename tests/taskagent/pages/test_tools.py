import pytest

from approvals.models import AuditEntry, Override, Rule
from approvals.rules.editing import save_rule
from taskagent.tools.mcp.pool import links_to
from taskagent.tools.models import Connection

URL = "/settings/tools"
READ_OF_ANY_TEXT = (None, ["reads", "credentials", "secrets"])  # its argument could name a secret


@pytest.fixture
def preview(as_operator):
    def look(name):
        sources = as_operator.get(URL).context["sources"]
        found = next(row.preview for _, rows in sources for row in rows if row.tool.name == name)
        return found.effect, [rule.shipped_as or rule.name for rule in found.rules]

    return look


@pytest.fixture(autouse=True)
def _close_servers():
    yield
    links_to([])


def test_operators_and_admins_see_every_tool(as_operator, as_admin, ledger):
    for page in (as_operator.get(URL).text, as_admin.get(URL).text):
        assert all(words in page for words in ("From the MCP server ledger", "ask_person", "<code>payee</code>"))


def test_it_says_which_rules_can_decide(preview, ledger):
    Connection.objects.create(kind="sql", name="shop", options={"engine": "sqlite", "path": "shop.db"})
    assert preview("list_files") == ("allow", ["reads"])
    assert preview("send_email") == ("ask", ["sends"])
    assert preview("ledger__find_invoice") == READ_OF_ANY_TEXT
    assert preview("write_file") == (None, ["own-files", "rest"])
    assert preview("zip") == (None, ["own-files", "secrets", "rest"])
    deleting = ["whole-tables", "sweeping", "wide-deletes", "deletes"]
    assert preview("sql") == (None, ["reads", *deleting, "blunt", "credentials", "secrets", "wide", "rest"])


@pytest.mark.parametrize("condition", ["has(args.cc)", 'requester == "otto"', 'facts.hosts.all(h, h == "example.com")'])
def test_a_rule_that_needs_the_call_may_apply(preview, condition):
    save_rule(Rule(name="Ours", tool="send_*", condition=condition, effect="allow"))
    assert preview("send_email") == (None, ["Ours", "sends"])
    assert preview("list_files") == ("allow", ["reads"])


def test_a_rule_on_a_flag_may_apply_to_a_tool_that_raises_it(preview):
    Connection.objects.create(kind="http", name="site", options={"url": "https://example.com"})
    save_rule(Rule(name="Ours", condition='"network" in facts.flags', effect="deny"))
    assert ("Ours" in preview("http_fetch")[1], "Ours" in preview("list_files")[1]) == (True, False)


def test_with_every_rule_off_a_person_is_asked(preview):
    Rule.objects.update(enabled=False)
    assert preview("list_files") == ("ask", [])


def test_mcp_problems_are_shown(as_operator, home):
    (home / "mcp.json").write_text("{:}")
    assert "is not valid JSON" in as_operator.get(URL).text


def test_an_admin_overrules_a_tool(as_admin, as_operator, preview, ledger):
    override = {"tool": "ledger__find_*", "treatment": "send"}
    assert as_operator.post(f"{URL}/overrides", override).status_code == 403
    as_admin.post(f"{URL}/overrides", override)
    assert preview("ledger__find_invoice") == ("ask", ["blunt", "sends"])
    assert "Overruled" in as_admin.get(URL).text
    as_admin.post(f"{URL}/overrides", {"tool": "ledger__find_*"})
    assert preview("ledger__find_invoice") == READ_OF_ANY_TEXT
    kinds = AuditEntry.objects.filter(actor="ada").values_list("kind", flat=True)
    assert [kind for kind in kinds if kind.startswith("override")] == ["override.set", "override.removed"]


def test_an_override_reaches_outside_agents_and_the_try_it_box(as_admin, ask):
    as_admin.post(f"{URL}/overrides", {"tool": "crm__*", "treatment": "delete"})
    assert ask("crm__list_contacts").action.revision.rule_name == "Deleting asks"
    tried = as_admin.post("/rules/try", {"try-tool": "crm__list_contacts"})
    assert tried.context["attempt"].verdict.rule_name == "Deleting asks"


@pytest.mark.parametrize(("tool", "treatment"), [("", "read"), ("a\0", "read"), ("a" * 201, "read"), ("a", "nice")])
def test_a_bad_override_is_refused(as_admin, tool, treatment):
    assert as_admin.post(f"{URL}/overrides", {"tool": tool, "treatment": treatment}).status_code == 302
    assert not Override.objects.exists()
