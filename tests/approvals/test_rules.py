import pytest
from django.core.exceptions import ValidationError

from approvals.analysis import Call, Facts, Kind
from approvals.models import Rule
from approvals.rulebook import Rulebook
from approvals.rules import delete_rule, install_shipped_rules, move_rule, save_rule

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
