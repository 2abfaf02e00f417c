"""What held in every run so far, and yet must not be taken for the rule."""

from datetime import UTC, datetime

import pytest

from tests.memory.compiler.learner import read, write

APRIL = datetime(2031, 4, 11, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("march", "april"),
    [
        ("March", "April"),
        (3, 4),
        ("2031-02", "2031-03"),
        ("Fees, March 2031", "Fees, April 2031"),
        ("wednesday", "friday"),
    ],
)
def test_the_calendar_is_not_a_constant(learner, march, april):
    for card in ("C-1", "C-2"):
        learner.teach(f"Bill card {card}", write("bill", card=card, month=march))
    assert learner.writes("Bill card C-5") == [("bill", {"card": "C-5", "month": march})]
    assert learner.writes("Bill card C-5", APRIL) is None

    learner.teach("Bill card C-6", write("bill", card="C-6", month=april), now=APRIL)
    assert learner.writes("Bill card C-5", APRIL) == [("bill", {"card": "C-5", "month": april})]


def test_a_day_may_be_counted_from_a_result(learner):
    learner.teach("Extend L-1 by 7 days", read("loan", {"due": "2031-03-12"}, id="L-1"), write("set", due="2031-03-19"))
    assert learner.writes("Extend L-3 by 3 days", loan={"due": "2031-08-09"}) is None
    learner.teach("Extend L-2 by 5 days", read("loan", {"due": "2031-05-01"}, id="L-2"), write("set", due="2031-05-06"))
    assert learner.writes("Extend L-3 by 3 days", loan={"due": "2031-08-09"}) == [("set", {"due": "2031-08-12"})]


def test_an_end_may_follow_the_start(learner):
    for room in ("R-1", "R-2"):
        learner.teach(
            f"Book {room} tomorrow at 14:00", write("book", id=room, start="2031-03-13 14:00", end="2031-03-13 15:00")
        )
    assert learner.writes("Book R-3 tomorrow at 14:00")
    assert learner.writes("Book R-3 tomorrow at 16:00") is None


def test_working_days_are_not_days(learner):
    learner.teach("Hold B-1 until the next working day", write("hold", book="B-1", until="2031-03-13"))
    assert learner.compiled() == []


def test_one_number_in_two_arguments(learner):
    learner.teach("Order 1 of B-7", write("order", book="B-7", copies=1, priority=1))
    assert learner.writes("Order 3 of B-8") is None


@pytest.mark.parametrize(
    ("goal", "passing", "failing"),
    [
        ("Chase all unpaid loans of {}", {"paid": False}, {"paid": True}),
        ("Chase all loans of {} older than 30 days", {"since": "2030-01-01"}, {"since": "2031-03-10"}),
    ],
)
def test_a_filter_that_the_goal_names(learner, goal, passing, failing):
    rows = [{"id": "L-1", **passing}, {"id": "L-2", **passing}]
    learner.teach(goal.format("C-1"), read("loans", rows, card="C-1"), *(write("chase", id=row["id"]) for row in rows))
    assert learner.writes(goal.format("C-2"), loans=rows[:1]) == [("chase", {"id": "L-1"})]
    assert learner.writes(goal.format("C-2"), loans=[*rows, {"id": "L-3", **failing}]) is None


def test_a_result_that_says_it_failed_or_is_cut_short(learner):
    page = {"rows": [{"id": "L-1"}, {"id": "L-2"}], "has_more": False}
    ends = (write("end", id=row["id"]) for row in page["rows"])
    learner.teach("Clear card C-1", read("loans", page, card="C-1"), *ends, write("close", {"ok": True}, card="C-1"))
    assert learner.writes("Clear card C-2", loans=page, close={"ok": True})
    assert learner.writes("Clear card C-2", loans=page | {"has_more": True}, close={"ok": True}) is None
    assert learner.writes("Clear card C-2", loans=page, close={"ok": False}) is None


@pytest.mark.parametrize("refused", [{"state": "lost"}, {"until": "2031-01-01"}])
def test_a_refusal_among_varied_runs_becomes_a_guard(learner, refused):
    fine = {"state": "out", "until": "2031-04-01"}
    for at, found in enumerate([{}, {}, {"state": "held"}, {"until": "2031-05-01"}, refused]):
        steps = read("loan", fine | found, id=f"L-{at}"), write("renew", id=f"L-{at}")
        learner.teach(f"Renew L-{at}", *steps, accepted=found is not refused)
    assert learner.writes("Renew L-9", loan=fine) == [("renew", {"id": "L-9"})]
    assert learner.writes("Renew L-9", loan=fine | refused) is None


@pytest.mark.parametrize(
    "goal", ["Close C-1 when it is empty", "Close C-1 as long as it is empty", "Make sure C-1 is shut"]
)
def test_a_condition_need_not_say_if(learner, goal):
    learner.teach(goal, read("loans", [], card="C-1"), write("close", card="C-1"))
    assert learner.compiled() == []
