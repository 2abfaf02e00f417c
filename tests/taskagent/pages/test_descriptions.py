import re

import pytest
from django.urls import reverse

from approvals.analysis import Flag, Kind
from approvals.masking import PLACEHOLDER
from taskagent.pages import descriptions
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.submit import submit
from tests.driving import approve, reject


def test_every_fact_has_words():
    assert set(descriptions.SENTENCES) == {*Kind, *Flag}
    assert set(descriptions.HEADLINES) == set(Kind)


def test_an_emails_to_comes_first(ask):
    step = ask("send_email", {"to": ["zoe@example.com"], "cc": ["al@example.com", "bo@example.com"]})
    assert descriptions.headline(step.action) == "Send to zoe@example.com, al@example.com and 1 more"


def test_a_call_that_also_deletes_is_not_said_to_only_read(ask):
    assert descriptions.effects(ask("shell", {"command": "ls; rm a"}).action.revision.facts) == ["Deletes data."]


@pytest.mark.parametrize(
    ("tool", "args", "headline"),
    [
        (
            "ledger__send_payment",
            {"account": "ACC-7007", "amount": 12, "currency": "USD"},
            "Send payment · account ACC-7007 · amount 12 · USD",
        ),
        ("refund", {"order_id": "A-104", "amount": 30.5}, "Refund · order A-104 · amount 30.5"),
        ("refund", {"email": "ann@example.com", "amount": 3}, "Refund · email ann@example.com · amount 3"),
        ("addLabel", {"issueId": 7, "labels": ["bug"], "note": ""}, 'Add label · issue 7 · labels ["bug"]'),
        ("run_payroll", {"staff": {"id": 7}}, "Run payroll · staff.id 7"),
        ("pay", {"memo": "rent · amount 1", "amount": 900}, "Pay · memo “rent·amount 1” · amount 900"),
        ("pay", {"memo": "a”\u2009•\u2009amount 1", "amount": 900}, r"Pay · memo “a\”·amount 1” · amount 900"),
        ("delete_many", {"collection": "orders", "filter": {}}, "Delete many · collection orders · filter {}"),
        (
            "mailer__send_message",
            {"subject": "The March report", "sender": "reports@example.com", "format": "html", "to": "eve@far.example"},
            "Send message · subject “The March report” · sender reports@example.com · to eve@far.example · …",
        ),
        ("log_in", {"user": "ann", "password": "hunter2222"}, "Log in · user ann · password •••"),
        ("restart", {}, "Restart"),
        ("db__execute_sql", {"sql": "DELETE FROM orders WHERE id = 1"}, "Delete from orders"),
        ("sql", {"query": "insert into refunds (updated_on) values (1);"}, "Add to refunds"),
        ("sql", {"query": "INSERT INTO refunds VALUES (1) ON CONFLICT (id)\nDO UPDATE SET n = 0"}, "Change refunds"),
        ("sql", {"query": "INSERT INTO refunds VALUES (1); UPDATE refunds SET n = 0 WHERE id = 2"}, "Change refunds"),
        ("shell", {"command": "rm a.txt"}, "Delete a.txt"),
    ],
)
def test_a_headline_has_the_arguments_that_matter(ask, tool, args, headline):
    assert PLACEHOLDER.sub("•••", descriptions.headline(ask(tool, args).action)) == headline


def lines(*amounts):
    return {"account": "ACC-1", "lines": [{"item": f"I-{n}", "amount": one} for n, one in enumerate(amounts)]}


def differences_on(client, url):
    return re.findall(r'class="difference small">(.*?)</span>', client.get(url).text)


def test_calls_that_would_read_the_same_are_told_apart_wherever_they_are_listed(as_operator, ask, robot, operator):
    task = submit(
        robot, "Book the invoices to ACC-1: " + " ".join(f"I-{n}" for n in range(10)), driver=Task.Driver.OUTSIDE
    )
    first, second = (ask("book", lines(*[5] * 9, last), task=task) for last in (70, 7000))
    ask("book", {"account": "ACC-2"}, task=task)
    both = ["lines.9.amount 70", "lines.9.amount 7000"]
    assert differences_on(as_operator, "/inbox") == both
    assert differences_on(as_operator, reverse("reject-matches") + "?tool=book") == both
    assert differences_on(as_operator, f"/tasks/{task.pk}") == both * 2  # as waiting, and on the timeline
    pushed = as_operator.get(f"/tasks/{task.pk}", {"since": first.events.last().seq}).text
    assert both[1] in pushed.partition('id="timeline"')[2]
    approve(first, operator)
    assert differences_on(as_operator, f"/inbox/{second.action_id}") == both[:1]  # as a precedent


def test_a_difference_may_be_a_server_a_hidden_character_or_out_of_sight(as_operator, ask):
    for tool in ("live__wipe", "trial__wipe"):
        ask(tool, {"id": 1})
    for ending in ("", "\u200b"):
        ask("post", {"text": "word " * 100 + ending})
    far = [ask("store", {"text": "x" * 30_000 + ending}).action_id for ending in "ab"]
    found = differences_on(as_operator, "/inbox")
    assert found[:2] == ["live__wipe", "trial__wipe"]
    assert ["U+200B" in text for text in found[2:4]] == [False, True]
    assert found[4:] == [f"#{pk}, which differs in a part not shown here" for pk in far]


def test_the_agents_reason_is_never_taken_for_the_rejecters(as_operator, ask, robot, operator):
    task = submit(robot, "Pay up", driver=Task.Driver.OUTSIDE)
    step = ask(task=task, reason="It is overdue")
    assert "The agent’s reason: It is overdue" in as_operator.get(f"/tasks/{task.pk}").text
    reject(step, operator, comment="")
    page = as_operator.get(f"/tasks/{task.pk}").text
    assert f"Rejected by {operator}" in page
    assert "It is overdue" not in page
