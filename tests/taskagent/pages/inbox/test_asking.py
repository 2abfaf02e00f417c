import re

import pytest
from django.urls import reverse

from approvals.models import AuditEntry, Rule
from memory.models import Memory
from tests.driving import answered, pay, pending, start
from tests.taskagent.pages.conftest import signed_in

IN_DOLLARS = "When calling ledger__pay, set currency to “USD”."


@pytest.fixture
def card(model, ledger, operator):
    def address():
        model.play([pay("ann")], "From <b>the invoice</b>.")
        step = pending(start(operator, task_type="bills"))[0]
        return step, f"/inbox/{step.action_id}"

    return address


def field(page, label):
    return re.search(rf'for="id_(argument-\d+)">{label}', page.text, re.IGNORECASE)[1]


def test_asking_keeps_an_edit_and_a_comment_and_others_see_the_answer(card, send, as_operator, teammate):
    step, url = card()
    editing = as_operator.get(f"{url}?mode=edit")
    page = send(editing, {"show": "ask", "question": "Why?", "comment": "Half a", field(editing, "amount"): "95"})
    assert all(part in page.text for part in ('value="95"', 'value="Half a"', "Waiting for the agent"))
    assert 'value="Why?"' not in page.text
    assert "Write your question first." in send(page, {"show": "ask"}).text
    answered(step.task)
    for address in (url, f"/tasks/{step.task_id}"):
        shown = signed_in(teammate).get(address).text
        assert re.search(r"own words, not checked</div>\s*<div[^>]*>From &lt;b&gt;the invoice", shown)


def test_an_outside_agents_card_says_that_it_cannot_be_asked(ask, as_operator):
    page = as_operator.get(f"/inbox/{ask().action_id}").text
    assert ("cannot be asked" in page, 'name="question"' in page) == (True, False)


def test_only_the_words_that_were_ticked_are_remembered(card, send, as_operator):
    editing = as_operator.get(f"{card()[1]}?mode=edit")
    currency = field(editing, "currency")
    offered = send(editing, {"show": "latest", currency: "USD"})
    assert IN_DOLLARS in offered.text
    assert "For later tasks of the type “bills” that otto requests" in offered.text
    tick = {"remember": re.search(r'name="remember" value="(\w+)"', offered.text)[1]}
    assert "Nothing was decided" in send(offered, tick | {currency: "CHF"}).text
    after = as_operator.get(send(offered, tick).url).text
    assert f'Remembered: <a href="/memories/{Memory.objects.get(status="active").pk}">{IN_DOLLARS}</a>' in after


def test_a_second_approver_is_told_what_their_vote_makes_hold(card, send, as_operator, teammate):
    Rule.objects.create(name="Two", tool="*pay", effect="ask", quorum=2, position=0)
    url = card()[1]
    editing = as_operator.get(f"{url}?mode=edit")
    first = send(editing, {field(editing, "currency"): "USD", "remember": "currency"})
    assert "Nothing is remembered until" in as_operator.get(first.url).text
    second = signed_in(teammate)
    assert "If this is approved as otto edited it" in second.get(url).text
    assert "Remembered: <a" in second.post(url, {"decision": "approve", "revision": 2}, follow=True).text


def test_the_requester_and_the_admins_see_who_taught_for_whom(card, as_operator, as_admin, teammate):
    rejection = {"decision": "reject", "revision": 1, "reason": "Pay on Fridays only.", "remember_reason": "on"}
    url = card()[1]
    page = signed_in(teammate).post(url, rejection, follow=True)
    assert "Before calling ledger__pay: Pay on Fridays only." in page.text
    assert "Reopening retires it" in as_operator.get(url).text
    entry = AuditEntry.objects.get(kind="action.rejected")
    assert entry.data["remember_for"] == {"requester": "otto", "task_type": "bills"}
    memory, who = Memory.objects.get(), f"Asked for by {teammate}"
    assert who in as_operator.get(reverse("your-preferences")).text
    assert who in as_admin.get(reverse("memory-candidates")).text
    as_admin.post(reverse("curate", args=[memory.pk]), {"change": "activate"})
    assert who not in as_admin.get(reverse("memory-candidates")).text
    assert f"Asked for by</dt><dd>{teammate}" in as_admin.get(f"/memories/{memory.pk}").text
