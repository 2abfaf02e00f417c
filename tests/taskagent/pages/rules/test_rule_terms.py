"""A rule that asks makes nothing easier to approve, unless it says so and an admin confirms it."""

import pytest
from django.core.management import CommandError, call_command

from approvals.models import Rule, RuleVersion
from approvals.rules.editing import delete_rule, save_rule
from approvals.rules.files import export_rules, plan_import
from taskagent.accounts.models import Group
from taskagent.accounts.people import delete_group, save_group
from tests.taskagent.pages.conftest import Controls

NEW = {"name": "All SQL", "tool": "sql", "effect": "ask", "risk": "medium", "enabled": 1}
NEW |= {"quorum": 1, "expiry_hours": 72, "escalation_hours": 4, "requester_may_approve": 1}


@pytest.fixture
def finance(db):
    return Group.objects.create(name="Finance")


@pytest.fixture
def risk_of(ask):
    return lambda query: ask("sql", {"query": query}).action.revision.risk


def confirmed(client, url, fields):
    refused = client.post(url, fields)
    assert "easier to approve" in refused.text
    assert client.post(url, fields | {"confirmation": refused.context["backtest"].confirmation}).status_code == 302
    return refused.text


def test_a_new_rule_at_its_default_risk_lowers_nothing(as_admin, risk_of):
    assert as_admin.post("/rules/new", NEW).status_code == 302
    queries = ["DELETE FROM orders", "DELETE FROM orders WHERE id = 1", "SELECT 1"]
    assert [risk_of(query) for query in queries] == ["critical", "high", "medium"]
    tried = as_admin.post("/rules/try", {"try-tool": "sql", "try-text": "DELETE FROM orders"}).text
    assert "All SQL" in tried
    assert "Critical risk" in tried


def test_a_rule_keeps_the_deciders_of_those_that_it_shadows(ask, finance):
    others = Group.objects.create(name="Others")
    strict = {"approvers": finance, "quorum": 2, "requester_may_approve": False}
    save_rule(Rule(name="Large", tool="pay", condition="args.amount > 100", **strict))
    save_rule(Rule(name="Not in between", tool="pay", condition="args.amount > 400", effect="deny"))
    save_rule(Rule(name="Any payment", tool="pay", expiry_hours=5, escalate_to=others))
    large, small = (ask("pay", {"amount": amount}).action.revision for amount in (500, 5))
    assert {name: getattr(large, name) for name in strict} == strict
    assert (large.rule_name, large.expiry_hours, large.escalate_to) == ("Any payment", 5, None)
    assert (small.approvers, small.quorum, small.escalate_to) == (None, 1, others)


@pytest.mark.parametrize(("change", "risk"), [({"risk": "low"}, "low"), ({"stands_alone": 1}, "medium")])
def test_lowering_is_shown_and_confirmed_with_no_history(as_admin, risk_of, change, risk):
    shown = confirmed(as_admin, "/rules/new", NEW | change)
    assert "sql DELETE FROM orders" in shown
    assert "Critical risk" in shown
    assert risk_of("DELETE FROM orders") == risk


@pytest.mark.parametrize("terms", [{"effect": "deny"}, {"quorum": 2}, {"requester_may_approve": False}])
def test_shadowing_a_stricter_rule_that_has_no_examples_is_confirmed(as_admin, terms):
    save_rule(Rule(name="Strict", tool="ledger__*", **terms))
    assert "“Strict”" in confirmed(as_admin, "/rules/new", NEW | {"tool": "ledger__pay", "stands_alone": 1})
    assert as_admin.post("/rules/new", NEW | {"name": "Elsewhere", "tool": "crm__*"}).status_code == 302


def test_switching_off_a_stricter_rule_is_confirmed(as_admin):
    rule = Rule.objects.get(shipped_as="whole-tables")
    assert "High risk" in confirmed(as_admin, f"/rules/{rule.pk}/change", {"change": "off", "apply": ""})


def test_an_import_that_lowers_needs_confirming(tmp_path, risk_of, capsys):
    (file := tmp_path / "rules.yaml").write_text("- {name: All SQL, tool: sql, effect: ask}")
    call_command("rules", "import", str(file), "--apply")
    file.write_text("- {name: All SQL, tool: sql, effect: ask, stands_alone: yes}")
    with pytest.raises(CommandError, match="--confirm"):
        call_command("rules", "import", str(file), "--apply")
    assert "'sql DELETE FROM orders': critical risk, 1 of the operators -> medium" in capsys.readouterr().out
    assert risk_of("DELETE FROM orders") == "critical"
    call_command("rules", "import", str(file), "--apply", "--confirm")
    assert risk_of("DELETE FROM orders") == "medium"
    assert plan_import(export_rules(Rule.objects.all()), list(Rule.objects.all()), prune=True).is_empty


def restoring(client):
    controls = Controls(client.get(f"/rules/new?version={RuleVersion.objects.last().pk}").text).values
    return {name: controls[name] for name in [*NEW, "approvers", "escalate_to"]} | {"enabled": 1}


def test_a_restored_rule_finds_its_renamed_group(as_admin, admin, finance):
    delete_rule(save_rule(Rule(name="Pay", tool="pay", approvers=finance, escalate_to=finance)))
    save_group(admin, finance, "Treasury", [])
    Group.objects.create(name="Finance")
    as_admin.post("/rules/new", restoring(as_admin))
    restored = Rule.objects.get(name="Pay")
    assert (restored.approvers, restored.escalate_to) == (finance, finance)


def test_a_rule_whose_group_is_gone_is_restored_only_with_a_new_choice(as_admin, admin, finance):
    delete_rule(save_rule(Rule(name="Pay", tool="pay", approvers=finance)))
    delete_group(admin, finance)
    fields = restoring(as_admin)
    refused = as_admin.post("/rules/new", fields)
    assert "Choose who takes its place" in refused.text
    assert Controls(refused.text).values["approvers"] == fields["approvers"] != [""]
    assert as_admin.post("/rules/new", fields | {"approvers": ""}).status_code == 302


def test_a_hold_is_inherited_exported_and_shortened_only_when_confirmed(as_admin, ask, tmp_path):
    refused = as_admin.post("/rules/new", NEW | {"effect": "allow", "hold_seconds": 30})
    assert "no approval to take back" in refused.text
    assert "600" in str(as_admin.post("/rules/new", NEW | {"hold_seconds": 601}).context["form"].errors)
    assert as_admin.post("/rules/new", NEW | {"hold_seconds": 30}).status_code == 302
    assert "Held for 30 s after approval" in as_admin.get("/rules").text
    assert RuleVersion.objects.latest("pk").differences["hold_seconds"]["after"] == 30
    save_rule(Rule(name="Above", tool="sql", risk="low"))
    assert ask("sql", {"query": "SELECT 1"}).action.revision.hold_seconds == 30

    exported = export_rules(Rule.objects.all())
    assert exported.count("hold_seconds") == 1
    (file := tmp_path / "rules.yaml").write_text(exported.replace("hold_seconds: 30", "hold_seconds: 5"))
    with pytest.raises(CommandError, match="--confirm"):
        call_command("rules", "import", file, "--apply")
    call_command("rules", "import", file, "--apply", "--confirm")
    assert Rule.objects.get(name="All SQL").hold_seconds == 5
