import pytest
from django.core.exceptions import ValidationError
from django.db import transaction

from approvals.analysis import Call, Facts, Kind
from approvals.errors import Conflict
from approvals.models import AuditEntry, Override, Rule, RuleVersion
from approvals.rules.editing import delete_rule, install_shipped_rules, move_rule, save_rule, switch_rule
from approvals.rules.examples import example_call, require_examples_hold
from approvals.rules.files import stamp_of
from approvals.rules.overrides import examine
from approvals.rules.rulebook import Rulebook
from taskagent.accounts.models import Group

pytestmark = pytest.mark.usefixtures("rules")


def classify(*kinds, tool="pay", context=None, **args):
    return Rulebook.current().classify(Call(tool, args), Facts.of(*kinds).as_json(), context or {})


@pytest.mark.parametrize("kind", Kind)
def test_shipped_rules_pass_only_reads_and_own_files(kind):
    assert classify(Kind.READ, kind).effect == ("allow" if kind in (Kind.READ, Kind.CREATE) else "ask")


def test_a_call_with_no_facts_or_no_rule_asks():
    assert classify().effect == "ask"
    Rule.objects.update(enabled=False)
    assert (classify(Kind.READ).effect, classify(Kind.READ).rule) == ("ask", None)


def test_the_first_matching_rule_decides():
    small = save_rule(Rule(name="Small", tool="*pay", condition="args.amount < 10", effect="allow"))
    assert classify(Kind.WRITE, amount=5).rule == small
    assert classify(Kind.WRITE, amount=50).effect == "ask"
    assert classify(Kind.WRITE, tool="refund", amount=5).effect == "ask"
    move_rule(small, 99)
    assert classify(Kind.WRITE, amount=5).effect == "ask"


def test_rules_see_who_is_calling():
    save_rule(Rule(name="Interns", condition='requester == "intern"', effect="deny"))
    assert classify(Kind.READ, context={"requester": "intern"}).effect == "deny"
    assert classify(Kind.READ).effect == "allow"


@pytest.mark.parametrize("condition", ["args.missing > 1", "args.amount", "args.amount + 'a' == 1"])
def test_a_condition_that_fails_asks_and_says_so(condition):
    broken = save_rule(Rule(name="Broken", condition=condition, effect="allow"))
    verdict = classify(Kind.READ, amount=1)
    assert (verdict.effect, verdict.rule) == ("ask", broken)
    assert "could not be evaluated" in verdict.why


def test_a_failing_condition_does_not_soften_a_later_deny():
    save_rule(Rule(name="Never", effect="deny"))
    save_rule(Rule(name="Broken", condition="args.missing", effect="allow"))
    assert classify(Kind.READ).effect == "deny"


def test_a_number_too_large_for_cel_is_not_let_through():
    save_rule(Rule(name="Small", condition="args.amount < 10", effect="allow"))
    assert classify(Kind.WRITE, amount=10**400).effect == "ask"


def test_a_condition_is_checked_on_save():
    with pytest.raises(ValidationError, match="not valid CEL"):
        save_rule(Rule(name="Typo", condition="args.amount <"))


def test_installing_again_keeps_edits_and_puts_a_missing_rule_in_its_place():
    order = list(Rule.objects.values_list("shipped_as", flat=True))
    Rule.objects.filter(shipped_as="reads").update(effect="ask")
    Rule.objects.filter(shipped_as="deletes").delete()
    install_shipped_rules()
    assert list(Rule.objects.values_list("shipped_as", flat=True)) == order
    assert Rule.objects.get(shipped_as="reads").effect == "ask"


def test_a_shipped_rule_cannot_be_deleted():
    with pytest.raises(ValidationError, match="switched off"):
        delete_rule(Rule.objects.get(shipped_as="rest"))


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("arg.amount > 1", "no variable named arg. Did you mean args"),
        ("facts.readonly", "no fact named readonly. Did you mean read_only"),
        ('facts["table"] == []', "no fact named table"),
        ('tool.startswith("a")', "no function named startswith. Did you mean startsWith"),
        ('"deletes" in facts.kinds', "no kind named deletes"),
        ('"nowhere" in facts.flags', "no flag named nowhere"),
    ],
)
def test_a_misspelt_name_is_refused(condition, words):
    with pytest.raises(ValidationError, match=words):
        save_rule(Rule(name="Typo", condition=condition))


@pytest.mark.parametrize(
    "condition",
    ['args.text == "facts.nope"', "args.facts.any == 1", "args.to.all(one, type(one) == string)", "facts.size() > 0"],
)
def test_names_that_only_look_wrong_are_accepted(condition):
    assert save_rule(Rule(name="Fine", condition=condition)).pk


def test_shipped_rules_are_valid_and_keep_their_examples():
    for rule in Rule.objects.all():
        rule.full_clean()
        require_examples_hold(rule)
    rule = Rule.objects.get(shipped_as="reads")
    rule.condition = "true"
    with pytest.raises(ValidationError, match=r"rm notes\.txt” is broken\. The rule matches it"):
        save_rule(rule)


@pytest.mark.parametrize(
    ("example", "words"),
    [
        ('pay {"amount": 50}', "does not match"),
        ("pay", "has no 'amount'"),
        ("pay {amount}", "not JSON"),
        ('{"tool": "pay", "who": 1}', "needs a tool"),
    ],
)
def test_a_broken_example_is_named(example, words):
    with pytest.raises(ValidationError, match=words):
        save_rule(Rule(name="Small", condition="args.amount < 10", must_match=example))


def test_an_example_can_say_who_calls():
    examples = {"must_match": '{"tool": "pay", "requester": "tess"}', "must_not_match": "pay"}
    assert save_rule(Rule(name="Hers", condition='requester == "tess"', **examples)).pk


def test_every_change_is_in_the_history_and_the_audit_log(admin):
    rule = save_rule(Rule(name="Ours"), admin)
    pk, rule.effect = rule.pk, "deny"
    save_rule(rule, admin)
    save_rule(rule, admin)
    move_rule(rule, 1, admin)
    switch_rule(rule, admin, enabled=False)
    delete_rule(rule, admin)
    versions = RuleVersion.objects.filter(rule_id=pk, author="ada").order_by("pk")
    assert [version.change for version in versions] == ["added", "edited", "moved", "edited", "deleted"]
    assert versions[1].differences == {"effect": {"before": "ask", "after": "deny"}}
    kinds = AuditEntry.objects.filter(actor="ada", subject="Ours").values_list("kind", flat=True)
    assert list(kinds) == ["rule.saved", "rule.saved", "rule.moved", "rule.switched", "rule.deleted"]


def test_a_stale_edit_is_refused_but_a_move_meanwhile_is_kept():
    mine = save_rule(Rule(name="Ours"))
    seen, mine.why = stamp_of(mine), "Mine."
    move_rule(Rule.objects.get(pk=mine.pk), 2)
    save_rule(mine, seen=seen)
    assert Rule.objects.all()[2].why == "Mine."
    with pytest.raises(Conflict):
        save_rule(mine, seen=seen)


def test_the_current_rulebook_follows_every_change():
    group = Group.objects.create(name="Finance")
    rule = save_rule(Rule(name="Ours", approvers=group))
    assert classify().policy.approvers_id == group.pk
    group.delete()
    assert classify().policy.approvers_id is None
    Rule.objects.filter(pk=rule.pk).update(effect="deny", updated_at=rule.updated_at.replace(year=2001))
    assert classify().effect == "deny"
    rule.delete()
    assert classify().effect == "ask"


def test_a_rule_that_was_rolled_back_is_forgotten():
    with transaction.atomic():
        save_rule(Rule(name="Ours", effect="allow"))
        assert classify().effect == "allow"
        transaction.set_rollback(True)
    save_rule(Rule(name="Ours", effect="deny"))
    assert classify().effect == "deny"


def test_of_two_overrides_as_long_the_graver_wins():
    overrides = [Override(tool="*__drop", treatment="delete"), Override(tool="crm__d*", treatment="read")]
    assert examine(Call("crm__drop", {}), overrides=overrides)[1].kinds == {Kind.DELETE}


def wide_verdict():
    line = '{"tool": "sql", "args": {"query": "UPDATE orders SET paid = 1 WHERE id > 0"}, "rows": 480, "share": 1}'
    return Rulebook.current().classify(*example_call(line))


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({"effect": "deny"}, ("deny", "medium", 72, 1)),
        ({"effect": "ask", "expiry_hours": 2}, ("ask", "high", 2, 1)),
        ({"effect": "ask", "quorum": 2}, ("ask", "high", 72, 2)),
    ],
)
def test_a_newly_shipped_rule_loosens_no_rule_of_an_admin(own, expected):
    Rule.objects.filter(shipped_as__startswith="wide").delete()
    Rule.objects.filter(shipped_as="rest").update(enabled=False)
    Rule.objects.create(name="Ours", tool="sq*", position=99, **own)
    install_shipped_rules()
    verdict = wide_verdict()
    assert (verdict.effect, verdict.policy.risk, verdict.policy.expiry_hours, verdict.policy.quorum) == expected


@pytest.mark.parametrize("given", ['"rows": -1', '"rows": true', '"share": 0.5', '"rows": 4, "share": 50'])
def test_an_example_with_an_impossible_count_is_refused(given):
    with pytest.raises(ValidationError, match=r"count of rows"):
        example_call(f'{{"tool": "sql", {given}}}')


def test_an_upgrade_puts_no_pass_above_a_denial():
    Rule.objects.filter(shipped_as="plans").delete()
    Rule.objects.filter(shipped_as="rest").update(effect="deny")
    install_shipped_rules()
    assert [rule.shipped_as for rule in Rule.objects.all()][-2:] == ["rest", "plans"]
