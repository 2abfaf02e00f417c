import json

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from approvals.errors import Conflict
from approvals.models import Action
from taskagent.ops.jobs import JOBS
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.engine.lifecycle import end
from taskagent.tasks.engine.loop import work
from taskagent.tasks.verbs.decide import reopen
from taskagent.tasks.verbs.steer import cancel, instruct, pause, retry, unpause
from taskagent.tasks.verbs.submit import submit
from taskagent.teams.subtasks import reassign, report, reprioritise
from tests.driving import approve, pending, reject
from tests.teamwork import run_team

pytestmark = pytest.mark.usefixtures("sources")
FRAIL = {"retries": 0}
DELETER = {"tools": ["delete_file"]}
DELETE = [("delete_file", {"path": "workspace/a.txt"})]
GIVE_UP = json.dumps({"reassign_to": None})


def takers(parent):
    return [child.attempt.member for child in parent.children.order_by("pk")]


def test_the_lead_reassigns_and_reprioritises_without_redoing_the_others(launch, cast):
    ruling = {"reassign_to": "good", "why": "It is abler.", "priorities": {"late": 9}}
    cast.play(bad=["no"], lead=[json.dumps(ruling)])
    parent = launch({"good": {}, "bad": {"goal": "The hard part", **FRAIL}, "early": {}, "late": {}}, parallel=1)
    assert (parent.status, takers(parent)) == ("succeeded", ["good", "bad", "late", "good", "early"])
    assert "The hard part" in cast.prompts("good")[1]


def test_fallbacks_take_over_once_and_then_a_person_is_asked(launch, cast, operator):
    cast.play(first=["no"], second=["no"])
    members = {"first": {"fallback": "second", **FRAIL}, "second": {"fallback": "first", **FRAIL}}
    parent = launch(members, shape="pipeline")
    assert takers(parent) == ["first", "second"]
    approve(pending(parent)[0], operator, "Use the archive", answer="Try again")
    assert (run_team(parent).status, len(takers(parent))) == ("succeeded", 4)
    assert cast.prompts("second")[-1].count("and said: Use the archive") == 1


def test_going_on_without_a_subtask_leaves_out_what_needs_it(launch, cast, operator):
    cast.play(bad=["no"], lead=[GIVE_UP])
    parent = launch({"good": {}, "bad": FRAIL, "after": {"needs": ["bad"]}})
    approve(pending(parent)[0], operator, answer="Go on without")
    assert (run_team(parent).status, takers(parent)) == ("succeeded", ["good", "bad"])
    assert "- after: It needs bad, which has no result." in parent.result


def test_inputs_that_cannot_be_worked_out_are_put_to_a_person(launch, cast):
    parent = launch({"first": {}, "second": {"inputs": {"n": "${{ first.conclusions.missing }}"}}})
    args = pending(parent)[0].action.revision.args
    assert "cannot be worked out" in args["question"]
    assert [option["label"] for option in args["options"]] == ["Go on without", "Stop the task"]


def test_an_operator_reassigns_a_failed_subtask(launch, cast, operator, robot):
    cast.play(bad=["no"], lead=["nonsense"])
    parent = launch({"good": {}, "bad": FRAIL})
    good, bad = parent.subtasks.all()
    for error, args in {
        PermissionDenied: (bad, robot),
        Conflict: (good, operator),
        ValidationError: (bad, operator, "x"),
    }.items():
        with pytest.raises(error):
            reassign(*args)
    reassign(bad, operator, "good")
    assert not pending(parent)
    assert (run_team(parent).status, takers(parent)) == ("succeeded", ["good", "bad", "good"])


def test_an_operator_reprioritises_only_what_is_queued(make_team, cast, operator):
    parent = submit(operator, "Study", team=make_team({"a": {}, "b": {}, "c": {}}, parallel=1))
    work(parent.pk)
    with pytest.raises(Conflict):
        reprioritise(parent.subtasks.first(), operator, 1)
    reprioritise(parent.subtasks.last(), operator, 1)
    assert takers(run_team(parent)) == ["a", "c", "b"]


def test_after_an_attempt_that_changed_something_each_write_asks(launch, cast, operator):
    write = [("write_file", {"path": "notes.txt", "content": "x"})]
    cast.play(worker=[DELETE, "no", write], lead=[json.dumps({"reassign_to": "worker"})])
    parent = launch({"worker": {"tools": ["*_file"], **FRAIL}})
    approve(pending(parent.children.get())[0], operator)
    [step] = pending(run_team(parent).children.latest("pk"))
    assert "An earlier attempt has made delete_file" in step.action.revision.why


def test_a_retried_member_rejoins_unless_the_team_has_moved_on(launch, cast, operator):
    cast.play(worker=["no", "no"])
    parent = launch({"worker": FRAIL}, shape="pipeline")
    first = parent.children.get()
    reassign(parent.subtasks.get(), operator)
    second = run_team(parent).children.latest("pk")
    with pytest.raises(Conflict, match="gone on without"):
        retry(first, operator)
    retry(second, operator)
    assert (run_team(parent).status, parent.children.count(), parent.model_calls) == ("succeeded", 2, 3)


def test_cancelling_the_parent_cancels_the_children_and_their_actions(launch, cast, operator):
    cast.play(each=[DELETE] * 2)
    parent = launch({"each": {"for_each": [1, 2, 3], **DELETER}}, parallel=2)
    assert Action.objects.filter(status="pending").count() == 2
    run_team(cancel(parent, operator))
    assert {child.status for child in parent.children.all()} == {"cancelled"}
    assert set(Action.objects.values_list("status", flat=True)) == {"cancelled"}
    assert [subtask.state for subtask in parent.subtasks.all()] == ["cancelled"] * 3


def test_a_failed_parent_ends_its_children_and_a_retry_keeps_what_was_done(make_team, cast, operator):
    parent = submit(operator, "Study", team=make_team({"quick": {}, "slow": {}}))
    work(parent.pk)
    work(parent.children.earliest("pk").pk)
    with changing(parent.pk) as parent:
        end(parent, "failed", "Something broke.")
    assert parent.children.latest("pk").status == "cancelled"
    assert (run_team(retry(parent, operator)).status, takers(parent)) == ("succeeded", ["quick", "slow", "slow"])


def test_a_pause_and_an_instruction_reach_the_members(make_team, cast, operator):
    parent = submit(operator, "Study", team=make_team({"first": {}, "second": {}}, shape="pipeline"))
    work(parent.pk)
    run_team(pause(parent, operator))
    assert not cast.requests
    instruct(parent, operator, "Be brief")
    assert run_team(unpause(parent, operator)).status == "succeeded"
    assert all("Be brief" in cast.prompts(role)[0] for role in ("first", "second"))


def test_a_rejection_binds_the_whole_team_until_it_is_reopened(launch, cast, operator):
    cast.play(first=[DELETE], second=[DELETE, [("ask_person", {"question": "And now?"})]])
    parent = launch({"first": DELETER, "second": DELETER}, shape="pipeline")
    reject(pending(parent.children.get())[0], operator)
    denied = run_team(parent).children.latest("pk").steps.with_actions().first()
    assert "already rejected" in denied.action.revision.why
    assert reopen(denied, operator).action.status == "pending"


def test_a_cancelled_member_is_not_worked_round(launch, cast, operator):
    cast.play(worker=[DELETE])
    parent = launch({"worker": {"fallback": "other", **DELETER}, "other": {}})
    cancel(parent.children.earliest("pk"), operator)
    assert (run_team(parent).status, takers(parent)) == ("cancelled", ["worker", "other"])


def test_the_sweep_finds_a_report_whose_wake_up_was_lost(make_team, cast, operator):
    parent = submit(operator, "Study", team=make_team({"worker": {}}))
    work(parent.pk)
    child = parent.children.get()
    work(child.pk)
    assert [list(job.due()) for job in JOBS if job.run in (work, report)] == [[], [child]]
    report(child.pk)
    report(child.pk)
    parent.refresh_from_db()
    assert (parent.wake_at <= timezone.now(), parent.model_calls) == (True, 1)


def test_a_team_that_fails_says_why_first_and_its_report_is_rendered(launch, cast, operator, client):
    cast.play(bad=["no"], lead=[GIVE_UP])
    parent = launch({"bad": FRAIL}, result="# Findings\n\n**None** so far")
    approve(pending(parent)[0], operator, answer="Go on without")
    parent = run_team(parent)
    assert parent.result.startswith("No member finished its work.\n\n## Not done\n\n- bad: ")
    assert parent.events.get(kind="ended").summary == "The task failed. No member finished its work."
    client.force_login(operator)
    page = client.get(f"/tasks/{parent.pk}").text
    assert page.index("<h2>Not done</h2>") < page.index("<strong>None</strong> so far")
