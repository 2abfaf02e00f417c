from datetime import timedelta

import pytest
import time_machine
from django.urls import reverse
from django.utils import timezone

from approvals.models import Rule
from approvals.rules.editing import save_rule
from memory.entries import curation
from memory.models.memory import DAYS
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.loop import work
from tests.driving import approve, pay, pending, start
from tests.taskagent.pages.conftest import signed_in, words_of

APPROVE = {"decision": "approve", "revision": 1}


@pytest.fixture
def step(model, ledger, operator):
    save_rule(Rule(name="Payments", tool="*pay", hold_seconds=30, risk="low"))
    model.play([pay("ann")])
    return pending(start(operator))[0]


def test_every_place_says_that_it_is_held_and_then_that_it_is_too_late(as_operator, step):
    card = f"/inbox/{step.action_id}"
    assert "Once approved, it waits 30 s" in as_operator.get(card).text
    message = as_operator.post(card, APPROVE, follow=True)
    work(step.task_id)
    details, offer = reverse("step", args=[step.pk]), f"{card}/take-back/offer?seen=1"
    for page in (message, *map(as_operator.get, [card, f"/tasks/{step.task_id}", details])):
        assert "It is held, and starts at" in words_of(page.text)
        assert f'formaction="{card}/take-back"' in page.text
        assert "Something failed" not in page.text
    assert as_operator.get(offer).status_code == 204

    with time_machine.travel(timezone.now() + timedelta(seconds=31)):
        work(step.task_id)
    for page in map(as_operator.get, [card, details, offer]):
        assert ("Too late to take it back" in page.text, "formaction" in page.text) == (True, False)
    assert "It had already started." in as_operator.post(f"{card}/take-back", {"seen": 1}, follow=True).text


def test_a_call_that_was_approved_in_bulk_is_taken_back_from_its_message(as_operator, step):
    ticked = {"tick": f"{step.action_id}:1", "decision": "approve"}
    assert f"take-back-message-{step.action_id}" in as_operator.post("/inbox/together", ticked, follow=True).text
    address = f"/inbox/{step.action_id}/take-back"
    assert "nothing was taken back" in as_operator.post(address, {"seen": "x"}, follow=True).text
    assert "otto took the approval back." in as_operator.post(address, {"seen": 1}, follow=True).text


def test_only_a_voter_is_offered_their_vote_back(as_operator, ask, operator, teammate):
    save_rule(Rule(name="Two", tool="pay", quorum=2))
    card = f"/inbox/{approve(ask(), operator).action_id}"
    assert ["Take back my vote" in one.get(card).text for one in (as_operator, signed_in(teammate))] == [True, False]


def test_a_closed_window_is_not_called_a_failure(as_operator, model, ledger, operator, admin, monkeypatch):
    monkeypatch.setattr("taskagent.pages.tasks.progress.Progress.lacks_worker", False)
    opens, closes = (f"{timezone.now() + timedelta(hours=hours):%H:%M}" for hours in (-1, 1))
    window = {"days": DAYS, "start": opens, "end": closes, "zone": "UTC"}
    curation.add("fact", "The ledger is being serviced.", admin, tool="ledger__*", window=window)
    model.play([pay("ann")])
    step = approve(pending(start(operator))[0], operator)
    work(step.task_id)
    page = words_of(as_operator.get(f"/tasks/{step.task_id}").text)
    assert ("Something failed" in page, "waits for a time window to end" in page) == (False, True)

    with changing(step.task_id) as task:  # as for a member that waits for its team's budget
        record(task, Kind.HELD, "It waits for more.", limits=["max_steps"])
    for address in (f"/tasks/{task.pk}", reverse("given", args=[task.pk])):
        assert "The ledger is being serviced." in as_operator.get(address).text
