import pytest

from approvals.models import Action, Rule
from taskagent.tasks.verbs.decide import decide
from tests.taskagent.pages.conftest import Controls

QUESTION = {"question": "Refund it?", "options": [{"label": "Yes", "pros": "Goodwill"}, {"label": "No"}]}


def stored(step):
    return Action.objects.get(pk=step.action_id)


def test_an_empty_inbox_says_what_would_fill_it(as_admin):
    assert "it waits for you here" in as_admin.get("/inbox").text


@pytest.mark.parametrize("count", [2, 12])
def test_the_list_takes_a_fixed_number_of_queries(as_operator, ask, count, django_assert_num_queries):
    for _ in range(count):
        ask()
    with django_assert_num_queries(22):
        assert f"<title>({count}) Inbox" in as_operator.get("/inbox").text


def test_a_decision_opens_the_next_card(ask, send):
    first, second, third = ask(), ask(), ask()
    assert send(f"/inbox/{second.action_id}").url == f"/inbox/{third.action_id}"
    assert send(f"/inbox/{third.action_id}?mode=reject", {"reason": "Too much"}).url == f"/inbox/{first.action_id}"
    assert stored(second).status == "approved"
    assert (stored(third).status, stored(third).comment) == ("rejected", "Too much")


def test_the_loser_of_a_race_is_told_who_was_first(as_operator, ask, teammate):
    step = ask()
    decide(step, teammate, approve=True, revision=1)
    page = as_operator.post(f"/inbox/{step.action_id}", {"revision": 1, "decision": "reject", "reason": "Wait"})
    assert "tess already approved this." in page.text
    assert "<dt>Reason</dt><dd><pre>Wait</pre>" in page.text
    assert "data-primary" not in page.text


def test_a_decision_must_name_the_current_revision(as_operator, ask):
    step = ask()
    for data in ({}, {"revision": "x"}, {"revision": 2}):
        as_operator.post(f"/inbox/{step.action_id}", data | {"decision": "approve"})
    assert stored(step).status == "pending"


def test_an_agents_text_stays_text_and_hides_nothing(as_operator, ask):
    ask(args={"<i>": "<script>a\u202eb"}, reason="<b>trust me</b>")
    page = as_operator.get("/inbox").text
    assert '&lt;script&gt;a<mark class="invisible">U+202E</mark>b' in page
    assert not any(raw in page for raw in ("<i>", "<b>"))
    assert page.count("\u202e") == page.count('value="&lt;script&gt;a\u202eb"') == 1  # the editor, which warns of it
    assert "The call has invisible characters" in page
    assert "The agent’s own words" in page


@pytest.mark.parametrize("mode", ["approve", "edit", "json"])
def test_secrets_show_only_on_request(as_operator, ask, mode):
    url = f"/inbox/{ask(args={'password': 'hunter2hunter2'}).action_id}?mode={mode}"
    assert "hunter2" not in as_operator.get(url).text
    assert "hunter2" in as_operator.get(f"{url}&reveal=1").text


@pytest.mark.parametrize(("sent", "answer"), [({"option": 1}, "No"), ({"comment": "Half"}, "Half")])
def test_a_question_takes_an_option_or_free_words(ask, send, sent, answer):
    step = ask("ask_person", QUESTION)
    assert "needs an answer" in send(f"/inbox/{step.action_id}").text
    send(f"/inbox/{step.action_id}", sent)
    assert stored(step).result["answer"] == answer


def test_an_answer_shows_in_its_row_of_the_timeline(ask, send, as_operator):
    step = ask("ask_person", QUESTION)
    send(f"/inbox/{step.action_id}", {"option": 0})
    assert "<span>Yes</span>" in as_operator.get(f"/tasks/{step.task_id}").text


def test_an_outside_agent_is_named_beside_its_call(ask, as_operator, robot, operator):
    page = as_operator.get(f"/inbox/{ask(requester=operator).action_id}").text
    assert f'<span class="clip">{robot}</span>' in page
    assert f"{robot}, for {operator}" in page


@pytest.mark.parametrize(
    "pressed", [{}, {"decision": ""}, {"decision": "answer"}, {"decision": "approve", "show": "x"}]
)
def test_only_a_button_that_says_so_approves(as_operator, ask, pressed):
    step = ask()
    assert as_operator.post(f"/inbox/{step.action_id}?mode=reject", {"revision": 1} | pressed).status_code == 200
    assert stored(step).status == "pending"


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_card_that_was_only_just_drawn_is_not_decided(as_operator, ask, send, monkeypatch, decision):
    monkeypatch.setattr("taskagent.pages.inbox.decision_form.MIN_SECONDS_SHOWN", 3600)
    step = ask()
    page = as_operator.get(f"/inbox/{step.action_id}")
    again = send(page, {"decision": decision, "drawn_at": Controls(page.text).values["drawn_at"]})
    assert "only just appeared" in again.text
    assert stored(step).status == "pending"


def test_a_reason_for_rejecting_is_kept_but_is_no_comment_on_an_approval(ask, send):
    step = ask()
    page = send(f"/inbox/{step.action_id}?mode=reject", {"reason": "Too much", "show": "approve"})
    assert "Too much" in page.text
    send(page)
    assert (stored(step).status, stored(step).comment) == ("approved", "")


def test_a_name_typed_for_one_revision_does_not_confirm_the_next(as_operator, ask, send, teammate):
    Rule.objects.update(quorum=2)
    step = ask("sql", {"query": "DELETE FROM orders"})
    page = as_operator.get(f"/inbox/{step.action_id}")
    decide(step, teammate, approve=True, revision=1, args={"query": "DROP TABLE orders"})
    assert "Type “orders” exactly" in send(send(page, {"confirmation": "orders"})).text
    assert stored(step).status == "pending"
