from collections import Counter

import pytest

from approvals import audit
from approvals.decisions import precedents, undone_like
from approvals.models import AuditEntry, Rule
from approvals.rules.backtest import backtest
from approvals.rules.editing import all_rules
from memory.models import Memory, Run, Skill, SkillUse
from taskagent.insights.counting import count_all
from taskagent.insights.models import Mark
from taskagent.ops.totals import totals
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.models import Task, TaskType
from taskagent.tasks.verbs.review import review
from taskagent.tasks.verbs.undo import undo
from tests import skills
from tests.driving import allow_files, approve, pay, pending, reject, run, start
from tests.insights import answers
from tests.taskagent.tasks.undoing.conftest import approve_all, undone, write

REASON = "That file belongs to the auditors."
WRITE = "{id: wrote, tool: write_file, why: To note., args: {path: workspace/a.txt, content: '${{ who }}'}}"


def verdict(task):
    return Task.objects.get(pk=task.pk).accepted


def active():
    return {memory.kind: memory.text for memory in Memory.objects.filter(status="active")}


def test_it_refuses_an_accepted_run_only_once_it_succeeds_and_undoing_it_withdraws_that(made, operator, teammate):
    task = made(write("a", "one"))
    review(task, teammate, accepted=True)
    learn(task.pk)
    reject(undo(task.step(task.steps.get().pk), operator, reason=REASON), operator)
    learn(task.pk)
    assert (verdict(task), Run.objects.get().accepted, list(active())) == (True, True, ["procedure"])

    undoing = undone(task.steps.get(), operator, REASON)
    assert (verdict(task), Run.objects.get().accepted, list(active())) == (False, False, ["lesson"])
    assert "otto undid write_file(" in active()["lesson"]
    assert REASON in active()["lesson"]
    assert not task.steps.effects()

    again = undone(undoing, teammate)
    assert (verdict(task), Run.objects.get().accepted, list(active())) == (True, True, ["procedure"])
    assert len(task.steps.effects()) == 1
    undone(again, teammate)
    assert (verdict(task), task.steps.effects()) == (False, [])


def test_a_persons_later_review_stands_but_the_run_is_not_compiled(made, operator, teammate):
    task = made(write("a", "one"))
    undoing = undone(task.steps.get(), operator)
    review(task, teammate, accepted=True, replace=True)
    learn(task.pk)
    assert (Run.objects.usable().count(), active()) == (0, {})
    review(task, teammate, accepted=False)
    undone(undoing, operator)
    assert verdict(task) is False


def test_a_running_model_is_told_and_no_check_accepts_its_run(model, files, operator, ledger):
    allow_files()
    TaskType.objects.create(name="notes", acceptance="true")
    model.play([write("a", "one")], [pay("ann")], [write("a", "one")], "Done.")
    task = start(operator, task_type="notes")
    undone(task.steps.first(), operator, REASON)
    [again] = pending(run(task))  # though a rule allows it
    assert "was undone. Its change is gone." in model.prompts[-1]
    assert REASON in model.prompts[-1]
    assert (ledger.calls("pay"), task.steps.get(number=2).action.status) == ([], "cancelled")
    assert "A person has undone write_file(" in again.action.revision.why
    reject(again, operator)
    assert (run(task).status, task.accepted) == ("succeeded", False)


def test_a_value_that_came_with_its_approval_is_no_longer_a_persons(model, files, operator, ledger):
    Rule.objects.create(
        name="Named", tool="*pay", effect="allow", condition='sources.targets == ["person"]', position=0
    )
    model.play([write("a", "one")], [pay("bob@example.com")], [write("b", "two")], [pay("bob@example.com", 5)], "Done.")
    task = start(operator)
    first = approve(pending(task)[0], operator, comment="Pay bob@example.com too")
    run(task)
    undone(first, operator)
    assert ([step.number for step in pending(run(task))], len(ledger.calls("pay"))) == ([4], 1)


def test_a_credential_that_the_first_task_knows_is_hidden_in_the_reason(made, operator):
    task = made(write("a", "one"), goal="Note the totals. The password=marmalade77 opens the sheet.")
    undoing = undone(task.steps.get(), operator, "It was not meant to use marmalade77 for that sheet.")
    assert "not meant to use" in active()["lesson"]
    assert "marmalade77" not in repr([active(), undoing.action.reason, list(AuditEntry.objects.values("data"))])


@pytest.mark.parametrize("is_running", [True, False])
def test_it_counts_against_the_skill_which_goes_no_further(files, operator, admin, ledger, is_running):
    allow_files()
    skill = skills.trusted(skills.learn(WRITE, skills.PAY), admin)
    task = start(operator, "Pay ann")
    if not is_running:
        approve_all(task, operator)
    undoing = undone(task.steps.first(), operator)
    assert not Skill.objects.get(pk=skill.pk).is_trusted
    assert SkillUse.objects.get().outcome == "refused"
    if is_running:
        assert "Step 1 was undone" in pending(run(task))[0].action.revision.args["question"]
        assert not ledger.calls("pay")
    else:
        undone(undoing, operator)
        assert (SkillUse.objects.get().outcome, Skill.objects.get(pk=skill.pk).is_trusted) == ("finished", False)


@pytest.mark.postgres
def test_an_undone_approval_is_no_precedent(made, model, operator, client):
    first = made(write("a", "one")).steps.get()
    undoing = undone(first, operator)
    model.play([write("a", "one")])
    action = pending(start(operator))[0].action
    assert (precedents(action), [one.action for one in undone_like(action)]) == ([], [first.action])
    assert action.revision.concern_kinds == ("rejected_before",)
    client.force_login(operator)
    card = client.get(f"/inbox/{action.pk}").text
    assert f"This very call was made in task {first.task_id}, and then undone." in card
    assert "<strong>Undone:</strong>" in card
    draft = [Rule(name="Files pass", tool="write_file", effect="allow"), *all_rules()]
    assert [one.objection for one in backtest(draft).let_through] == ["undone"]

    undone(undoing, operator)
    assert ([one.action for one in precedents(action)], undone_like(action)) == ([first.action], [])
    assert not backtest(draft).let_through


def test_it_is_audited_and_counted_once(made, operator, teammate, client):
    def counted():
        count_all()
        marks = Mark.objects.exclude(measure__in=["work", "wait", "driver", "concern"])
        return Counter(" ".join(filter(None, one)) for one in marks.values_list("measure", "part"))

    task = made(write("a", "one"))
    before = counted()
    undoing = undo(task.step(task.steps.get().pk), operator, reason=REASON)
    approve(undoing, teammate)
    run(undoing.task)
    entry = AuditEntry.objects.get(kind="action.undone")
    assert (entry.actor, entry.data["approvers"], entry.data["undo"]) == ("otto", ["tess"], undoing.action_id)
    assert (entry.data["action"], entry.data["comment"]) == (task.steps.get().action_id, REASON)
    assert (audit.verify().digest, totals()["undos"]) == (audit.head().digest, 1)

    news = ["undone", "regret", "correction undone", "ruling undone", "mistake first", "result refused"]
    assert (counted() - before, list(before - counted())) == (Counter(news), ["ruling approved"])
    client.force_login(operator)
    assert answers(client.get("/insights"))["undoing"] == "People undid 1 call."

    undone(undoing, operator)
    assert counted() == before
    assert AuditEntry.objects.filter(kind="action.reinstated").count() == 1
