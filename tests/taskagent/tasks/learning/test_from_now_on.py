import pytest
from django.core.exceptions import ValidationError

from approvals.models import Rule
from memory.entries import curation, teaching
from memory.library.store import save_skill
from memory.models import Memory
from taskagent.curation import memory_verbs
from taskagent.curation.memory_files import export_memories, import_memories
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.verbs import steer
from taskagent.tasks.verbs.decide import decide, reopen
from taskagent.tasks.verbs.remembered import remembered_from
from tests import skills
from tests.driving import approve, kinds, pay, pending, reject, run, start

IN_DOLLARS = "When calling ledger__pay, set currency to “USD”."
REASON = "Look the invoice up first."


def edit(task, by, remember=True, **edits):
    step = pending(task)[0]
    revision = step.action.revision
    step = decide(step, by, approve=True, revision=revision.number, args=revision.args | edits, remember=remember)
    return remembered_from(step).memories


def refuse(task, by, reason=REASON):
    step = decide(pending(task)[0], by, approve=False, revision=1, comment=reason, remember=True)
    return remembered_from(step).memories


def proposed(task):
    return pending(task)[0].action.revision.args


def active():
    return [memory.text for memory in Memory.objects.filter(status="active", kind="preference")]


@pytest.fixture
def paying(operator):
    save_skill(skills.text(skills.PAY))
    return lambda by=operator, task_type="bills": start(by, "Pay ann", task_type=task_type)


def test_one_edit_changes_a_skills_next_call_for_that_requester_and_type_alone(paying, operator, teammate, admin):
    [memory] = edit(task := paying(), teammate, currency="USD")
    assert (memory.text, memory.owner, memory.task_type, memory.taught_by) == (IN_DOLLARS, operator, "bills", teammate)
    evidence = memory.evidence.get()
    assert (evidence.author, task.events.get(seq=evidence.event_seq).kind) == (teammate, "edited")

    later = [paying(), paying(teammate), paying(task_type="wages")]
    assert [proposed(one).get("currency") for one in later] == ["USD", None, None]  # and each still asks
    memory_verbs.retire(memory, admin)
    again = paying()
    assert "currency" not in proposed(again)
    with pytest.raises(ValidationError, match="Someone has retired memory"):
        edit(again, operator, currency="USD")
    assert edit(again, admin, currency="USD") == [memory]


def test_a_model_is_told_it_however_many_other_preferences_there_are(model, operator, teammate, admin):
    model.play([pay("ann")])
    for number in range(9):
        curation.add("preference", f"Settle the invoices with care {number}.", admin)
    edit(start(operator), operator, currency="USD")
    for by in (operator, teammate):
        start(by)
    assert [IN_DOLLARS in prompt for prompt in model.prompts[1:]] == [True, False]


def test_a_new_value_replaces_the_old_and_only_what_is_chosen_is_remembered(paying, operator):
    edit(paying(), operator, currency="USD")
    edit(paying(), operator, ["currency"], currency="CHF", amount=90)
    task = paying()
    assert proposed(task) == {"payee": "ann", "amount": 100, "currency": "CHF"}
    step = decide(pending(task)[0], operator, approve=True, revision=1, args=pay("ann")[1], remember=True)
    assert remembered_from(step).memories[0].text == "When calling ledger__pay, leave out currency."
    assert proposed(paying()) == pay("ann")[1]


def test_an_edit_that_teaches_nothing_decides_nothing(paying, operator):
    task = paying()
    for edits, why in (
        ({"payee": "bob"}, "The goal gave the old value"),
        ({"memo": "Due 2031-05-01"}, "belongs to this task alone"),
        ({"memo": "Two\nlines"}, "Only short values"),
        ({"memo": "sk-ant-api03-" + "Fict1onalKq7Zx9Wm2Lp" * 4}, "never a secret"),
        ({}, "Only an edit or a rejection"),
    ):
        with pytest.raises(ValidationError, match=why):
            edit(task, operator, **edits)
    assert (pending(task)[0].action.revision.number, active()) == (1, [])


def test_a_value_in_a_triggers_own_words_outranks_it(paying, operator):
    edit(paying(), operator, currency="USD")
    in_euros = skills.text(skills.PAY.replace("amount: 100", "amount: 100, currency: EUR"), verb="Wire")
    save_skill(in_euros.replace("Wire {who}", "Wire {who} in EUR").replace("Wire ann", "Wire ann in EUR"))
    assert proposed(start(operator, "Wire ann in EUR", task_type="bills"))["currency"] == "EUR"


def test_what_a_skill_would_not_follow_is_not_promised(operator):
    save_skill(skills.text(skills.PAY, skills.TIP))
    with pytest.raises(ValidationError, match="no preference changes it"):
        edit(start(operator, "Pay ann"), operator, amount=90)


def test_an_admins_pin_and_the_limit_hold(paying, operator, admin, monkeypatch):
    [memory] = edit(paying(), operator, currency="USD")
    monkeypatch.setattr(teaching, "MAX_TAUGHT", 1)
    with pytest.raises(ValidationError, match="Retire one first"):
        edit(task := paying(), operator, memo="Thanks")
    memory_verbs.edit(memory, admin, pinned=True)
    with pytest.raises(ValidationError, match="pinned memory"):
        edit(task, operator, currency="CHF")


@pytest.mark.parametrize(
    ("then", "remembered"),
    [
        (approve, [IN_DOLLARS]),
        (reject, []),
        (lambda step, by: steer.cancel(step.task, by), []),
        (lambda step, by: approve(approve(step, by, memo="Hi"), step.task.requester), []),
    ],
)
def test_an_edit_is_remembered_only_once_it_has_all_its_votes(paying, operator, teammate, then, remembered):
    Rule.objects.create(name="Two", tool="*pay", effect="ask", quorum=2, position=0)
    task = paying()
    assert edit(task, operator, currency="USD") == []
    assert (run(task).status, active()) == ("waiting", [])
    then(pending(task)[0], teammate)
    run(task)
    assert active() == remembered


def test_a_preference_loosens_no_rule(paying, operator, ledger):
    edit(paying(), operator, currency="USD")
    Rule.objects.create(name="Euros", tool="*pay", condition="has(args.currency)", effect="deny", position=0)
    assert "denied" in kinds(paying())
    assert ledger.calls("pay") == []


def test_a_reason_reaches_the_model_and_a_skill_makes_way_for_it(paying, model, operator, teammate, admin):
    [memory] = refuse(paying(), operator)
    assert list(Memory.objects.all()) == [memory]  # and no lesson beside it, which would outlive it
    own, other = paying(), paying(teammate)
    assert (own.driver, own.step_count, other.driver, other.step_count) == ("model", 0, "skill", 1)
    assert f"preference: Before calling ledger__pay: {REASON}" in model.prompts[-1]
    memory_verbs.retire(memory, admin)
    assert paying().driver == "skill"


def test_an_instruction_is_one_still_after_an_export_and_an_import(paying, model, teammate, admin):
    refuse(paying(), teammate)
    for extension in ("csv", "jsonl"):
        exported = b"".join(export_memories(Memory.objects.all(), extension))
        memory_verbs.delete(Memory.objects.get(), admin)
        with pytest.raises(ValidationError, match="Give taught_by the name of someone here"):
            import_memories(exported.replace(teammate.name.encode(), b"nobody"), admin)
        import_memories(exported, admin)
        assert Memory.objects.get().taught_by == teammate
    assert paying().driver == "model"


def test_reopening_the_last_rejection_that_asked_for_it_retires_it(paying, model, operator, admin):
    tasks = [paying() for _ in range(3)]
    steps = [pending(task)[0] for task in tasks]

    def reopened(at):
        reopen(tasks[at].step(steps[at].pk), operator)
        learn(tasks[at].pk)
        return len(active())

    [memory], _ = refuse(tasks[0], operator), refuse(tasks[1], operator)
    assert [reopened(0), reopened(1)] == [1, 0]
    assert tasks[1].events.last().summary == f"No longer in use: {memory.text}"
    assert refuse(tasks[2], operator) == [memory]
    memory_verbs.activate(memory, admin)
    assert reopened(2) == 1


def test_a_reason_that_cannot_be_followed_decides_nothing(paying, model, operator, settings):
    task = paying()
    for reason, why in (
        ("no", "Give a reason"),
        ("long " * 70, "at most 300"),
        ("password=Xk29fictional77q", "secret"),
    ):
        with pytest.raises(ValidationError, match=why):
            refuse(task, operator, reason)
    settings.MODEL = ""
    with pytest.raises(ValidationError, match="Only a model can follow"):
        refuse(task, operator)
    assert pending(task)
