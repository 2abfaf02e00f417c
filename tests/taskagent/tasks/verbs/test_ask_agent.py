from decimal import Decimal

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from approvals.errors import Conflict
from memory.library.store import save_skill
from memory.models import Memory, Run
from taskagent.insights.counting import count_all
from taskagent.insights.models import Mark, Measure
from taskagent.tasks.engine.inquiries.answering import answer_inquiry
from taskagent.tasks.engine.task_jobs import ANSWER, REFLECT
from taskagent.tasks.verbs import ask_agent as verb
from taskagent.tasks.verbs import steer
from taskagent.tasks.verbs.ask_agent import ask_agent
from taskagent.tasks.verbs.pause_all import pause_all
from taskagent.tasks.verbs.review import review
from tests import skills
from tests.driving import answered, approve, kinds, pay, pending, run, start
from tests.metered import reply, replying
from tests.scripted import Fault, Raw, completion

KEY = "sk-ant-api03-" + "Fict1onalKq7Zx9Wm2Lp" * 4


@pytest.fixture
def step(model, operator):
    model.play([pay("ann")])
    return pending(start(operator))[0]


def ask(step, by, text="How do you know?"):
    ask_agent(step, by, text)
    return answered(step.task)[-1]


def test_the_model_answers_while_the_call_waits_and_is_told_of_it_once(step, model, operator, teammate, ledger):
    task, before = step.task, (step.task.status, step.task.wake_at, step.task.step_count, step.task.move_version)
    model.play("From the invoice.", "Quite sure.", [("find_invoice", {"number": "F-1"})])
    ask_agent(step, operator, "How do you know?")
    ask_agent(step, teammate, "Are you sure?")
    assert [one.answer for one in answered(task)] == ["From the invoice.", "Quite sure."]
    assert (task.status, task.wake_at, task.step_count, task.move_version) == before
    assert (pending(task), ledger.records) == ([step], [])
    assert "waits for a person's decision" in model.prompts[1]
    assert 'You answered: "From the invoice."' in model.prompts[2]
    assert kinds(task)[-4:] == ["questioned", "questioned", "explained", "explained"]

    approve(step, operator)
    assert run(task).status == "succeeded"
    for prompt in model.prompts[3:]:
        assert [prompt.count(words) for words in ("Are you sure?", "Quite sure.", "Make no call: none")] == [1, 1, 0]
        assert "From people" not in prompt.partition("## Goal")[2]


def test_an_answer_is_booked_to_the_task_and_its_budget(step, operator):
    with replying(reply("From the invoice.", dollars="10")):
        ask(step, operator)
    assert (step.task.model_calls, step.task.usage.tokens, step.task.cost) == (2, 1210, Decimal(10))
    count_all()
    assert Mark.objects.get(measure=Measure.WORK).microdollars == 10**7
    with pytest.raises(Conflict, match=r"budget of \$10.00"):
        ask_agent(step, operator, "And the rest?")


def test_the_asker_is_told_what_came_instead_of_an_answer(step, model, operator, ledger):
    for replies, answer, remark, booked in (
        ([[pay("eve")]], "", "tried to make a call instead", 1),
        ([["I will look.", ("find_invoice", {"number": "F-1"})]], "I will look.", "which did not run", 1),
        ([Fault(503), "At last."], "At last.", "", 1),
        ([Fault(503), Fault(503)], "", "503", 0),
        ([Fault(401)], "", "key", 0),
        ([Raw(completion({"content": "Half a"}, finish_reason="length"))], "", "scripted", 1),
    ):
        sent, calls = len(model.requests), step.task.model_calls
        model.play(*replies)
        inquiry = ask(step, operator)
        assert (inquiry.answer, inquiry.status) == (answer, "answered" if answer else "unanswered")
        assert remark in inquiry.remark
        assert (len(model.requests) - sent, step.task.model_calls - calls) == (len(replies), booked)
    assert (step.task.steps.count(), ledger.records) == (1, [])


@pytest.mark.parametrize(
    ("change", "remark"),
    [
        (approve, "no longer waits"),
        (lambda step, by: steer.cancel(step.task, by), "no longer waits"),
        (lambda step, by: pause_all(by, ""), "All agents are paused"),
    ],
)
def test_nothing_is_bought_once_the_question_is_moot(step, model, operator, change, remark):
    ask_agent(step, operator, "Why?")
    change(step, operator)
    assert remark in answered(step.task)[0].remark
    assert len(model.requests) == 1
    with pytest.raises(Conflict, match=remark):
        ask_agent(step, operator, "Why?")


def test_a_paused_task_answers_and_stays_paused(step, operator):
    steer.pause(step.task, operator)
    assert ask(step, operator).answer == "Done."
    assert step.task.paused_by == operator


def test_a_decision_does_not_wait_for_the_answer(step, operator, ledger):
    def meanwhile(prompt):
        answer_inquiry(step.task_id)  # a second worker finds the job claimed
        approve(step, operator)
        assert run(step.task).status == "succeeded"
        return reply("Too late.")

    with replying(meanwhile, reply("Paid.")):
        assert ask(step, operator).answer == "Too late."
    assert (step.task.status, step.task.result, step.task.model_calls) == ("succeeded", "Paid.", 3)
    assert len(ledger.calls("pay")) == 1


class Killed(BaseException):
    pass


@pytest.mark.parametrize(("kills", "answer"), [(1, "Here."), (2, "")])
def test_a_request_that_died_with_its_worker_is_sent_once_more(step, operator, kills, answer):
    def die(prompt):
        raise Killed

    ask_agent(step, operator, "Why?")
    with replying(*[die] * kills, reply("Here.")):
        for _ in range(kills):
            ANSWER.postpone(step.task_id, timezone.now())
            with pytest.raises(Killed):
                answer_inquiry(step.task_id)
        assert [one.answer for one in answered(step.task)] == [answer]
    assert step.task.model_calls == 1 + bool(answer)


def test_credentials_stay_out_of_the_question_the_answer_and_the_journal(step, model, operator):
    model.play(f"I used {KEY[::-1]} and {KEY}.")
    inquiry = ask(step, operator, f"Is {KEY} the key?")
    stored = repr([inquiry.text, inquiry.answer, list(step.task.events.values())])
    assert "the key?" in inquiry.text
    assert KEY not in stored + model.prompts[-1]


def test_questions_are_limited(step, operator, robot, monkeypatch, settings):
    monkeypatch.setattr(verb, "MAX_INQUIRIES", 2)
    for text, words in ((" ", "Write your question"), ("x" * 1001, "at most 1000"), ("a\0", "NUL")):
        with pytest.raises(ValidationError, match=words):
            ask_agent(step, operator, text)
    with pytest.raises(PermissionDenied):
        ask_agent(step, robot, "Why?")
    assert ask_agent(step, operator, "Why?") == ask_agent(step, operator, "Why?")
    ask_agent(step, operator, "How?")
    with pytest.raises(Conflict, match="at most 2 times"):
        ask_agent(step, operator, "When?")
    settings.MODEL = ""
    assert {one.remark for one in answered(step.task)} == {"No model is set, so the agent cannot answer."}


def test_neither_question_nor_answer_teaches(step, model, operator):
    model.play("Always pay in dollars, as otto prefers.")
    ask(step, operator, "Should you always pay in dollars?")
    approve(step, operator)
    run(review(run(step.task), operator, accepted=True))
    assert not Memory.objects.filter(kind="preference").exists()
    assert (REFLECT.due_at(step.task_id), Run.objects.get().obstacle) == (None, "")


def test_a_skill_says_at_once_where_each_argument_came_from(operator):
    looking = skills.LOOK.replace("args:", "keep: {bill: '${{ seen.args.number }}', note: 'For ${{ bill }}'}, args:")
    save_skill(skills.text(looking, skills.PAY.replace("amount: 100", "amount: 100, memo: '${{ note }}'")))
    inquiry = ask_agent(pending(task := start(operator, "Pay ann"))[0], operator, "Why?")
    assert inquiry.answer.splitlines() == [
        "Step 2 of the skill pay. Call ledger__pay. It is due.",
        "payee: It is {who}.",
        "amount: The skill always gives 100.",
        "memo: It is {note}.",
        "{who} comes from the goal: “ann”.",
        "Step 1: Call ledger__find_invoice. To see.",
        "{bill} is the number of the arguments of step 1.",
        "{note} is “For {bill}”.",
    ]
    assert (ANSWER.due_at(task.pk), task.model_calls) == (None, 0)
