"""What rules make of a call's sources and concerns."""

import json

import pytest
from django.core.exceptions import ValidationError

from approvals.conditions import validate_condition
from approvals.models import Rule
from approvals.rules.examples import example_call, require_examples_hold
from approvals.rules.files import export_rules, plan_import
from approvals.rules.rulebook import Rulebook

REFUND = {"account": "ACC-990417", "amount": 12}
ALL = "all@shop.example"
TO_ALL = json.dumps({"tool": "send_email", "args": {"to": ALL, "cc": ""}, "sources": "text"})


def line(tool="refund", args=REFUND, **more):
    return json.dumps({"tool": tool, "args": args, **more})


def verdict(example, *rules):
    return Rulebook(rules).classify(*example_call(example))


def allow(condition="", **fields):
    return Rule(name="Refunds pass", effect="allow", condition=condition, **fields)


@pytest.mark.parametrize(
    ("condition", "supposed", "matches"),
    [
        ('sources.args.account == ["field"]', {"sources": {"account": "field"}}, True),
        ('sources.args.amount == ["goal"]', {"sources": {"account": "field"}}, True),
        ('"none" in sources.targets', {"sources": {"account": "none"}}, True),
        ('"none" in sources.targets', {"sources": {"amount": "none"}}, False),
        ('"repeat" in concerns', {"concerns": ["repeat", "unusual"]}, True),
        ("size(concerns) > 0", {}, False),
    ],
)
def test_a_condition_can_test_them(condition, supposed, matches):
    validate_condition(condition)
    found = verdict(line(**supposed), Rule(name="No", effect="deny", condition=condition))
    assert found.effect == ("deny" if matches else "ask")


def test_an_argument_may_have_a_dot_in_its_name():
    example = line(args={"to": "x", "to.account": "ACC-1001"}, sources={"to.account": "field"})
    assert example_call(example)[3].variables(["to", "to.account"])["sources"]["args"] == {
        "to": ["goal"],
        "to.account": ["field"],
    }


@pytest.mark.parametrize(
    ("condition", "hint"),
    [
        ("size(concern) > 0", "concerns"),
        ('"text" in sources.target', "targets"),
        ('"repeated" in concerns', "repeat"),
        ('concerns == ["repeat", "unusal"]', "unusual"),
        ('concerns.exists(one, one != "cutoff")', "cut_off"),
        ('"feild" in sources.args["to"]', "field"),
        ('sources.targets.all(one, one in ["goal", "persons"])', "person"),
    ],
)
def test_a_misspelt_name_is_refused(condition, hint):
    with pytest.raises(ValidationError, match=f"Did you mean {hint}"):
        validate_condition(condition)


@pytest.mark.parametrize(
    "condition",
    [
        '"to" in sources.args && args.concerns == "many" && "x" in args.sources',
        'concerns.all(one, one == "repeat") && args.to.all(one, one == "ann@example.com")',
        """args.text == '"x" in concerns' // "y" in concerns""",
    ],
)
def test_other_text_is_not_taken_for_a_name(condition):
    assert validate_condition(condition) is None


def test_a_target_from_prose_is_left_to_the_rules_below():
    below = Rule(name="The rest", effect="ask", risk="high", why="It pays.")
    found = verdict(line(sources={"account": "text"}), allow(), below)
    assert (found.effect, found.rule.name, found.policy.risk) == ("ask", "The rest", "high")
    assert found.why == (
        "The rule “Refunds pass” does not cover it, since ACC-990417 came only from the text of a result. It pays."
    )


@pytest.mark.parametrize(
    ("rule", "example", "effect"),
    [
        (allow(), line(sources={"amount": "text"}), "allow"),
        (allow(), line(sources="field"), "allow"),
        (allow(covers_prose=True), line(sources="text"), "allow"),
        (
            allow(),
            line("get_order", {"order_id": "A-1001"}, sources="text", annotations={"readOnlyHint": True}),
            "allow",
        ),
        (allow(), line("Edit", {"file_path": "/srv/shop/cart.py"}, cwd="/srv/shop", sources="text"), "allow"),
        (allow(), line("shell", {"command": "rm /srv/shop/cart.py"}, sources="text"), "ask"),
        (allow('args.account in ["ACC-990417", "ACC-7007"]'), line(sources="text"), "allow"),
        (allow("args.id == 217"), line("delete_event", {"id": 217}, sources="text"), "allow"),
        (allow('args.account.startsWith("ACC-99")'), line(sources="text"), "ask"),
        (allow('args.account != "ACC-990417" || args.amount < 50'), line(sources="text"), "ask"),
        (allow('args.account.startsWith("ACC-") // such as ACC-990417'), line(sources="text"), "ask"),
        (allow('args.to.endsWith("@shop.example") && args.cc != "all@shop.example"'), TO_ALL, "ask"),
        (allow('args.to == "all@shop.example"'), TO_ALL, "allow"),
        (allow('facts.targets == ["all@shop.example"]'), line("send_email", {"to": [ALL]}, sources="text"), "allow"),
        (allow("args.amount == 100"), line(args={"order_id": 100, "amount": 100}, sources="text"), "ask"),
    ],
)
def test_which_allow_rules_cover_prose(rule, example, effect):
    assert verdict(example, rule).effect == effect


def test_an_example_says_why_the_rule_does_not_cover_it():
    require_examples_hold(allow(must_match=line(), must_not_match=line(sources="text")))
    with pytest.raises(ValidationError, match="came only from the text"):
        require_examples_hold(allow(must_match=line(sources="text")))


@pytest.mark.parametrize("bad", [{"sources": "prose"}, {"sources": {"acount": "text"}}, {"concerns": "repeat"}])
def test_an_example_with_unknown_sources_or_concerns_is_refused(bad):
    with pytest.raises(ValidationError, match=f"“{next(iter(bad))}” must be"):
        example_call(line(**bad))


def test_a_file_keeps_whether_a_rule_covers_prose(db):
    text = export_rules([allow(covers_prose=True), Rule(name="Other", effect="allow")])
    assert [rule.covers_prose for rule in plan_import(text, [], prune=False).rules] == [True, False]
