from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from django.db import IntegrityError, connection

from benchmarks.preferences import simulate
from memory.entries import curation
from memory.entries.lifecycle import Citation
from memory.entries.preferences import fill, in_force, learn_from_approval, learn_from_edit
from memory.entries.scope import Scope
from memory.models import Evidence, Memory

BOSS = "boss@example.com"


@pytest.fixture
def scope(operator):
    return Scope(operator.pk, "report")


@pytest.fixture
def edit(scope):
    """Makes the same edit in some new tasks, and returns what the last one touched."""
    task_ids = count(1)

    def edit(before, after, tasks=1, scope=scope, goal=""):
        for _ in range(tasks):
            touched = learn_from_edit(scope, "send", before, after, Citation(next(task_ids), 1, None), goal)
        return touched

    return edit


def statuses():
    return {memory.detail["value"]: memory.status for memory in Memory.objects.all()}


def test_the_third_task_makes_a_preference_active(scope, edit):
    [candidate] = edit({"cc": []}, {"cc": [BOSS]}, tasks=2)
    assert (candidate.status, candidate.text) == ("candidate", f"When calling send, add “{BOSS}” to cc.")
    assert fill(in_force(scope), "send", {"cc": []}, ()) == ({"cc": []}, [])

    [active] = edit({}, {"cc": [BOSS]})
    assert (active, active.status) == (candidate, "active")
    assert [one.task_id for one in active.evidence.all()] == [1, 2, 3]
    assert fill(in_force(scope), "send", {"cc": ["a@example.com"]}, ()) == ({"cc": ["a@example.com", BOSS]}, [active])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"type": "line"}, {"type": "bar"}),
        ({}, {"urgent": False}),
        ({"cc": [BOSS, "a@example.com"]}, {"cc": ["a@example.com"]}),
        ({"page": {"size": "A3", "copies": 1}}, {"page": {"size": "A4", "copies": 1}}),
        ({}, {"page": {"size": "A4"}}),
    ],
)
def test_filling_repeats_the_edit_and_no_more(scope, edit, before, after):
    learned = edit(before, after, tasks=3)
    assert fill(in_force(scope), "send", before, ()) == (after, learned)
    assert fill(in_force(scope), "send", after, ()) == (after, [])


def test_a_preference_keeps_to_its_requester_type_and_tool_and_yields_to_the_goal(scope, edit, teammate):
    edit({"type": "line"}, {"type": "bar"}, tasks=3)
    assert fill(in_force(Scope(teammate.pk, "report")), "send", {}, ()) == ({}, [])
    assert fill(in_force(Scope(None, "report")), "send", {}, ()) == ({}, [])
    assert fill(in_force(Scope(scope.owner_id, "invoice")), "send", {}, ()) == ({}, [])
    assert fill(in_force(scope), "draw", {}, ()) == ({}, [])
    assert fill(in_force(scope), "send", {"type": "pie"}, {"type"}) == ({"type": "pie"}, [])


def test_the_narrowest_scope_wins(scope, edit):
    own = edit({}, {"type": "bar"}, tasks=3)
    edit({}, {"type": "pie"}, tasks=3, scope=Scope(None, ""))
    assert fill(in_force(scope), "send", {}, ()) == ({"type": "bar"}, own)


def test_one_task_counts_once_and_a_replayed_event_not_at_all(scope):
    touched = [learn_from_edit(scope, "send", {}, {"type": "bar"}, Citation(1, seq, None)) for seq in (1, 2, 3, 1)]
    assert [len(one) for one in touched] == [1, 1, 1, 0]
    assert (statuses(), Evidence.objects.count()) == ({"bar": "candidate"}, 3)


@pytest.mark.parametrize(
    ("before", "after", "goal"),
    [
        ({"order": 99}, {"order": 42}, ""),
        ({"invoiceId": "F-1"}, {"invoiceId": "F-7"}, ""),
        ({"due": "2027-01-04"}, {"due": "2027-01-05"}, ""),
        ({"type": "line"}, {"type": "bar"}, "Chart it in Bars."),
        ({"type": "折线图"}, {"type": "饼图"}, "请画饼图给我"),
        ({"cc": []}, {"cc": [BOSS]}, f"Copy {BOSS} in"),
    ],
)
def test_a_one_off_fix_is_no_preference_however_often_it_recurs(edit, before, after, goal):
    edit(before, after, tasks=4, goal=goal)
    assert not Memory.objects.exists()


@pytest.mark.parametrize(("name", "value"), [("order", "descending"), ("type", "bar"), ("copies", 2), ("id", "sales")])
def test_what_only_resembles_a_one_off_is_learned(edit, name, value):
    edit({}, {name: value}, tasks=3, goal="Chart the barley of week 12, at 2.5 times the size")
    assert statuses() == {value: "active"}


def test_a_figure_that_replaces_ever_other_figures_recurs_by_chance(edit):
    for amount in (100, 250, 90, 75):
        edit({"amount": amount, "limit": 10}, {"amount": 417, "limit": 50})
    assert statuses() == {417: "candidate", 50: "active"}


def test_corrections_that_disagree_are_not_consistent(edit):
    for kind in ["bar", "pie"] * 4:
        edit({"type": "line"}, {"type": kind})
    assert set(statuses().values()) == {"candidate"}


def test_an_exception_that_the_goal_asks_for_costs_nothing(edit):
    edit({}, {"type": "bar"}, tasks=3)
    edit({"type": "bar"}, {"type": "pie"}, tasks=3, goal="A pie this time")
    assert statuses() == {"bar": "active"}


@pytest.mark.parametrize(
    ("edits", "approved", "goal", "strength"),
    [(2, "line", "", 1), (2, "bar", "", 2), (2, "line", "Draw a line chart", 2), (3, "line", "", 3)],
)
def test_approving_another_value_weakens_only_a_candidate(scope, edit, edits, approved, goal, strength):
    edit({}, {"type": "bar"}, tasks=edits)
    for _ in range(2):
        learn_from_approval(scope, "send", {"type": approved}, Citation(99, 1, None), goal)
    assert Memory.objects.get().strength == strength


def test_spent_evidence_teaches_nothing(scope, edit):
    curation.delete(*edit({}, {"type": "bar"}, tasks=3))
    for task_id in (1, 2, 3):
        assert learn_from_edit(scope, "send", {}, {"type": "bar"}, Citation(task_id, 2, None)) == []
    assert [memory.strength for memory in edit({}, {"type": "bar"})] == [1]


def test_a_widened_preference_is_not_learned_again_beside_itself(edit, admin):
    [preference] = edit({}, {"type": "bar"}, tasks=3)
    curation.edit(preference, admin, owner_id=None)
    edit({"type": "line"}, {"type": "bar"}, tasks=3)
    assert (Memory.objects.get(), preference.evidence.count()) == (preference, 6)


@pytest.mark.parametrize(
    ("theirs", "mine"),
    [
        ({"type": "bar"}, {"type": "pie"}),
        ({"type": "bar"}, {}),
        ({"page": {"size": "A4"}}, {"page": {}}),
        ({"cc": [BOSS]}, {"cc": []}),
    ],
)
def test_who_keeps_undoing_a_widened_preference_gets_their_own(scope, edit, teammate, theirs, mine):
    edit({}, theirs, tasks=3, scope=Scope(None, ""))
    own = edit(theirs, mine, tasks=3)
    assert fill(in_force(scope), "send", theirs, ()) == (mine, own)
    assert fill(in_force(Scope(teammate.pk, "report")), "send", {}, ())[0] == theirs
    edit(mine, theirs, tasks=3)
    assert (fill(in_force(scope), "send", {}, ())[0], Memory.objects.count()) == (theirs, 2)


def test_learning_does_not_unseat_a_pinned_preference(edit, admin):
    curation.edit(*edit({}, {"type": "bar"}, tasks=3), admin, pinned=True)
    edit({"type": "bar"}, {"type": "pie"}, tasks=4)
    assert statuses() == {"bar": "active", "pie": "candidate"}


def test_undoing_weakens_a_candidate(edit):
    edit({"cc": []}, {"cc": [BOSS]}, tasks=2)
    edit({"cc": [BOSS]}, {"cc": []})
    [preference, _] = edit({"cc": []}, {"cc": [BOSS]})
    assert preference.status == "candidate"
    assert [one.supports for one in preference.evidence.all()] == [True, True, False, True]


def test_an_active_preference_outlasts_two_exceptions_but_not_three(edit):
    edit({}, {"type": "bar"}, tasks=3)
    edit({"type": "bar"}, {"type": "pie"})
    edit({"type": "bar"}, {"type": "line"})
    assert statuses()["bar"] == "active"
    edit({"type": "bar"}, {})
    assert statuses()["bar"] == "candidate"


def test_a_rival_supersedes_and_new_evidence_can_bring_the_first_back(edit):
    edit({}, {"type": "bar", "copies": 2}, tasks=3)
    pie, bar = edit({"type": "bar"}, {"type": "pie"}, tasks=3)
    assert (statuses(), bar.superseded_by) == ({"bar": "retired", "pie": "active", 2: "active"}, pie)
    edit({"type": "pie"}, {"type": "bar"}, tasks=3)
    assert statuses() == {"bar": "active", "pie": "retired", 2: "active"}


def test_old_evidence_does_not_revive_a_retired_preference(scope, edit, admin):
    [preference] = edit({}, {"type": "bar"}, tasks=3)
    curation.retire(preference, admin)
    for task_id in (1, 2, 3):
        learn_from_edit(scope, "send", {}, {"type": "bar"}, Citation(task_id, 1, None))
    edit({}, {"type": "bar"})
    assert statuses() == {"bar": "retired"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Hello", "word " * 40),
        ("Dear all,\nthe report.", "Attached."),
        ("old", "sk-•••"),
        ([], ["Bearer •••"]),
        ([], list(range(50))),
        ([1, 2], [2, 1]),
        ("a", "a\0"),
        (1, float("nan")),
        (5, 5.0),
    ],
)
def test_what_is_no_preference(edit, before, after):
    assert edit({"value": before}, {"value": after}) == []
    assert not Memory.objects.exists()


def test_the_database_refuses_two_current_values(edit):
    edit({}, {"type": "bar"}, scope=Scope(None, ""))
    edit({}, {"type": "pie"}, scope=Scope(None, ""))
    with pytest.raises(IntegrityError):
        Memory.objects.update(status="active")


@pytest.mark.django_db(transaction=True)
def test_concurrent_edits_leave_one_current_value(scope, edit):
    edit({}, {"type": "bar"}, tasks=3)

    def learn(task_id):
        try:
            after = {"type": "pie", "cc": [BOSS]}
            learn_from_edit(scope, "send", {"type": "line"}, after, Citation(task_id, 1, None))
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(learn, [*range(10, 16)] * 2))
    assert sorted(statuses().values()) == ["active", "active", "retired"]
    assert Evidence.objects.filter(supports=True).count() == 3 + 12


def test_simulated_requesters_are_learned_through_a_change_of_mind(db):
    counts = simulate(seed=1, tasks=100, requesters=2)
    assert counts["true"] == counts["active"] >= 4
    assert (counts["edits"] <= counts["edits with no memory"] / 5, counts["crossed"]) == (True, 0)
