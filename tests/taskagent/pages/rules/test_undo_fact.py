"""`facts.undo`, where rules are written and tried before there is a call."""

import pytest
from django.core.exceptions import ValidationError

from approvals.analysis import Call
from approvals.conditions import validate_condition
from approvals.models import Revision, Rule
from approvals.rules.backtest import backtest
from approvals.rules.editing import all_rules, save_rule, with_rule
from approvals.rules.examples import require_examples_hold
from approvals.rules.rulebook import Rulebook
from taskagent.pages.rules.rule_preview import preview_rules
from taskagent.tasks.verbs.outside import present_call
from taskagent.tools.builtin.files import DeleteFile, ListFiles
from taskagent.tools.builtin.send_email import SendEmail

pytestmark = pytest.mark.usefixtures("rules")


def reversible(**fields):
    return Rule(name="Reversible", effect="allow", condition='facts.undo == "wholly"', **fields)


@pytest.mark.parametrize("condition", ['facts.undo == "whole"', 'facts["undo"] in ["not", "whole"]'])
def test_a_misspelt_value_is_refused(condition):
    with pytest.raises(ValidationError, match="Did you mean wholly"):
        validate_condition(condition)


def test_an_example_can_say_it():
    undoable = '{"tool": "sql", "args": {"query": "DELETE FROM t"}, "undo": "wholly"}'
    sent = '{"tool": "send_email", "args": {"to": ["ann@example.com"]}, "undo": "wholly"}'
    require_examples_hold(reversible(must_match=f"shell ls\n{undoable}", must_not_match=f"sql DELETE FROM t\n{sent}"))
    with pytest.raises(ValidationError, match="must be one of wholly, partly, not"):
        require_examples_hold(reversible(must_match='{"tool": "pay", "undo": true}'))


def test_try_it_and_the_list_of_tools_know_it(client, operator):
    save_rule(reversible())
    client.force_login(operator)
    call = {"try-tool": "sql", "try-text": "DELETE FROM orders WHERE id = 7"}
    tried = [client.post("/rules/try", call | {"try-undo": one}).context["attempt"] for one in ("", "wholly")]
    assert [one.verdict.effect for one in tried] == ["ask", "allow"]
    effects = [
        preview_rules(tool, Rulebook.current(), []).effect for tool in (ListFiles(), SendEmail([]), DeleteFile())
    ]
    assert effects == ["allow", "ask", None]


def test_a_backtest_says_which_calls_were_stored_without_it(robot):
    for command in ("ls", "rm notes.txt"):
        revision = present_call(robot, command, Call("shell", {"command": command})).action.revision
        del revision.facts["undo"]
        Revision.objects.filter(pk=revision.pk).update(facts=revision.facts)
    result = backtest(with_rule(all_rules(), reversible(), None))
    assert (result.looked_at, result.changed, result.unpromised) == (2, 0, 1)
