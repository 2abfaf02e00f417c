import pytest

from approvals.models import Action, Rule
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.decide import decide

URL = "/inbox/together"


@pytest.fixture
def build(ask):
    return lambda: ask("shell", {"command": "make test"})


def ticks(*steps, revision=1):
    return [f"{step.action_id}:{revision}" for step in steps]


def statuses():
    return list(Action.objects.order_by("pk").values_list("status", flat=True))


def test_it_says_which_were_left_and_why(as_operator, ask, build, teammate):
    fine, taken, stale, risky = build(), ask("shell", {"command": "pytest"}), build(), ask()
    assert as_operator.get("/inbox").text.count('name="tick"') == 3
    decide(taken, teammate, approve=False, revision=1)
    data = {"decision": "approve", "tick": ticks(fine, taken, risky) + ticks(stale, revision=2)}
    page = as_operator.post(URL, data, follow=True).text
    assert statuses() == ["approved", "rejected", "pending", "pending"]
    assert "Approved 1 call." in page
    assert f"(#{taken.action_id}). tess already rejected this." in page
    assert f"(#{stale.action_id}). You answered revision 2" in page
    assert f"(#{risky.action_id}). Only low-risk" in page


def test_a_call_that_may_have_run_before_a_restore_must_be_opened(as_operator, build):
    step = build()
    Task.objects.update(is_restored=True)
    assert 'name="tick"' not in as_operator.get("/inbox").text
    as_operator.post(URL, {"decision": "approve", "tick": ticks(step)})
    assert statuses() == ["pending"]


def test_rejecting_gives_each_the_comment_and_keeps_the_filters(as_operator, build):
    data = {"decision": "reject", "tick": ticks(build(), build()), "comment": "Later"}
    assert as_operator.post(f"{URL}?risk=low", data).url == "/inbox?risk=low"
    assert set(Action.objects.values_list("status", "comment")) == {("rejected", "Later")}


def test_votes_short_of_a_quorum_are_not_called_approvals(as_operator, build):
    Rule.objects.update(quorum=2)
    page = as_operator.post(URL, {"decision": "approve", "tick": ticks(build())}, follow=True).text
    assert "which waits for more approvals" in page
    assert "Approved 1" not in page


@pytest.mark.parametrize(
    "change", [{"tick": []}, {"tick": ["x"]}, {"tick": ["999999:1"]}, {"decision": ""}, {"editing": ""}]
)
def test_a_malformed_request_decides_nothing(as_operator, build, change):
    data = {"decision": "approve", "tick": ticks(build())} | change
    assert "Nothing was decided" in as_operator.post(URL, data, follow=True).text
    assert statuses() == ["pending"]
