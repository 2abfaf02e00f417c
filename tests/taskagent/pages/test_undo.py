"""What cards, rows, timelines and notices say of undo. The databases, files and gate are real."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone, translation

from approvals.models import Revision, Rule
from taskagent.notices.content import ending_content, gathered_content
from taskagent.notices.notify import notify
from taskagent.pages.descriptions import told_rule
from taskagent.pages.drawings import Drawings
from taskagent.pages.pushes.feeds import CardFeed, Place
from taskagent.tasks.models import KeptRecord, Step, Task
from taskagent.tasks.verbs.undo import undo
from taskagent.tools.models import Connection
from tests.driving import allow_files, approve, pending, reject, run, start
from tests.taskagent.pages.conftest import signed_in, words_of

DOUBLE = "UPDATE bills SET cents = cents * 2 WHERE id < 4"
TASK = "/tasks/{0.task_id}"


@pytest.fixture
def shop(settings):
    path = settings.WORKSPACE / "shop.db"
    options = {"engine": "sqlite", "path": str(path), "writable": True}
    Connection.objects.create(kind="sql", name="shop", options=options)

    def execute(query):
        with closing(sqlite3.connect(path)) as link, link:
            return link.execute(query).fetchall()

    execute("CREATE TABLE bills (id integer PRIMARY KEY, payee text, password text, cents integer)")
    execute("CREATE TABLE jottings (line text)")
    for number in range(1, 26):
        execute(f"INSERT INTO bills VALUES ({number}, '<b>Payee {number}', 'open-sesame', {number}00)")
    return execute


@pytest.fixture
def asked(shop, model, operator):
    def propose(query, *then):
        model.play([("sql", {"query": query})], *then)
        return pending(start(operator))[0]

    return propose


@pytest.fixture
def done(asked, operator):
    return lambda query: finish(asked(query, "Done."), operator)


@pytest.fixture
def read(as_operator):
    """The words of a step's card, or of its task's page."""

    def words(step, page="/inbox/{0.action_id}"):
        return words_of(as_operator.get(page.format(step)).text.partition("<main")[2])

    return words


def finish(step, by):
    run(approve(step, by).task)
    return fresh(step)


def fresh(step):
    return Step.objects.with_actions().get(pk=step.pk)


def boxes(page):
    return re.findall(r'name="pick" value="([^"]+)"', page.text)


def test_a_card_says_how_much_can_be_undone(asked, ask, read, settings):
    settings.UNDO_DAYS = 3
    assert "Can be undone for 3 days." in read(asked(DOUBLE))
    assert re.search(r"Cannot be undone\. [^.]*jottings", read(asked("INSERT INTO jottings VALUES ('a')")))
    both = asked(f"{DOUBLE}; INSERT INTO jottings VALUES ('a')")
    assert re.search(r"Can be undone only in part, for 3 days\. [^.]*jottings", read(both))
    assert "Cannot be undone. An outside agent runs it" in read(ask("update_stock"))


def test_an_edit_that_is_less_undoable_returns_for_a_look(asked, send, as_operator, operator):
    step, other = asked(DOUBLE), asked(DOUBLE)
    card = f"/inbox/{step.action_id}"
    edit = json.dumps(step.action.revision.args | {"query": "INSERT INTO jottings VALUES ('a')"})
    answer = send(f"{card}?mode=json", {"argument-0": edit, "decision": "edit"})
    assert (fresh(step).action.status, fresh(step).action.revision.decisions.count()) == ("pending", 0)
    assert answer.url == card
    assert re.search(r"Cannot be undone\..* saved, but not approved.* Less of", words_of(as_operator.get(card).text))
    send(card)
    assert fresh(step).action.status == "approved"
    assert approve(other, operator, query=f"{DOUBLE} AND id > 1").action.status == "approved"


def test_a_rules_reason_leaves_undo_to_the_card_and_an_older_one_is_translated(asked, read):
    assert "possible to undo" not in read(asked("DELETE FROM bills WHERE id = 1"))
    with translation.override("zh-hans"):
        assert not told_rule("It deletes something, which may not be possible to undo.").isascii()


def test_taking_back_is_mentioned_only_with_a_hold(ask, read):
    assert "approval can be taken back" not in read(ask("send_email", {"to": "ann@example.com"}))
    Rule.objects.create(name="Held", tool="send_email", hold_seconds=20, position=0)
    words = read(ask("send_email", {"to": "bo@example.com"}))
    assert "Cannot be undone. What it sends cannot be called back. For 20 s before it starts" in words


def test_a_revision_without_the_fact_promises_nothing(asked, as_operator):
    step = asked(DOUBLE)
    facts = {name: value for name, value in step.action.revision.facts.items() if name != "undo"}
    Revision.objects.update(facts=facts)
    assert "be undone for" not in as_operator.get(f"/inbox/{step.action_id}").text


def test_rows_are_marked_if_they_are_grave_or_can_be_ticked(ask, as_operator):
    for risk in ("low", "medium", "high"):
        Rule.objects.create(name=risk, tool=f"update_{risk}", risk=risk, position=0)
        ask(f"update_{risk}")
    rows = re.findall(r"<li>(.*?)</li>", as_operator.get("/inbox").text, re.DOTALL)[:3]
    assert [("Cannot be undone" in row, "data-final" in row) for row in rows] == [(1, 1), (0, 0), (1, 0)]


def test_the_button_leads_to_a_card_that_restores_the_rows(done, shop, read, send, as_operator):
    step = done(DOUBLE)
    address = f"/inbox/{step.action_id}/undo"
    assert "It can be undone until" in read(step)
    assert address in as_operator.get(TASK.format(step)).text

    card = as_operator.post(address, {"reason": "Wrong bills"}).url
    asking = Step.objects.get(action__undoes=step.action_id)
    words = read(asking)
    assert card == f"/inbox/{asking.action_id}"
    assert f"The call that this reverses Change bills {DOUBLE}" in words
    assert "bills 3 to restore" in words
    assert "Row cents Now After id = 1 200 100 id = 2 400 200" in words
    assert "Why undo it Wrong bills otto" in words
    assert not re.search("agent’s|Edit E|from now on|Allow for", words)
    for page in (as_operator.get(f"/inbox/{step.action_id}").text, as_operator.get(TASK.format(step)).text):
        assert "An undo waits for a decision" in page
        assert not re.search(r'<button[^>]* form="undo', page)
    assert "already waiting" in as_operator.post(address, follow=True).text

    send(card)
    run(asking.task)
    assert shop("SELECT cents FROM bills WHERE id < 4") == [(100,), (200,), (300,)]
    assert re.search("Undone by otto .* 3 restored See the undo", read(step, TASK))
    assert "What was restored" in read(asking)
    page = read(asking, TASK)
    assert "Undo the change to bills 3 restored" in page
    assert not re.search("Reply|Run again|Accept|Schedule|Tokens|Last action", page)
    assert "Correct and redo" not in as_operator.get(f"/steps/{asking.pk}").text


def test_rows_are_masked_counted_and_gone_with_the_record(done, read, operator, as_operator):
    step = done("DELETE FROM bills WHERE id < 24")
    asking = undo(step, operator)
    page = as_operator.get(f"/inbox/{asking.action_id}").text
    assert "&lt;b&gt;Payee 1<" in page
    assert "open-sesame" not in page
    assert "3 more are not shown." in page

    reject(asking, operator)
    KeptRecord.objects.update(created_at=timezone.now() - timedelta(days=15))
    words = read(asking)
    assert "23 to restore The record has expired" in words
    assert "Payee" not in words
    assert "It cannot be undone. What was recorded for an undo has expired." in read(step, TASK)


def test_a_conflict_is_left_and_can_be_picked_in_a_second_undo(done, shop, read, send, operator, as_operator):
    step = done(DOUBLE)
    shop("UPDATE bills SET cents = 7 WHERE id = 2")
    first = undo(step, operator)
    assert re.search(r"Overwrite bills id = 2 .* cents 7 → 200", read(first))
    send(f"/inbox/{first.action_id}")
    run(first.task)
    assert re.search("Partly undone by otto .* 2 restored 1 conflict left .* Undo the rest", read(step, TASK))
    assert "id = 2 Left as it is" in read(first)

    second = undo(fresh(step), operator)
    page = as_operator.get(f"/inbox/{second.action_id}")
    assert "With none picked, this undo changes nothing." in page.text
    assert "You have changed this call" in send(page, {"pick": boxes(page)}).text
    send(page, {"pick": boxes(page), "decision": "edit"})
    run(second.task)
    assert shop("SELECT cents FROM bills WHERE id = 2") == [(200,)]
    assert "otto picked 1 conflict to overwrite." in read(second)
    assert "Undone by otto" in read(step)


def test_a_pick_that_makes_an_undo_critical_needs_the_name_typed(done, shop, send, operator, as_operator):
    step = done("INSERT INTO bills (id) VALUES (90)")
    shop("UPDATE bills SET cents = 7 WHERE id = 90")
    Rule.objects.create(name="Grave", tool="sql", condition='"delete" in facts.kinds', risk="critical", position=0)
    asking = undo(step, operator)
    page = as_operator.get(f"/inbox/{asking.action_id}")
    send(page, {"pick": boxes(page), "decision": "edit"})
    assert (asking.action.revision.risk, fresh(asking).action.status) == ("medium", "pending")


def test_what_was_never_recorded_is_named_before_and_after(done, read, operator):
    step = done(f"{DOUBLE}; INSERT INTO jottings VALUES ('a')")
    assert re.search(r"It can be undone in part until [^.]*\. [^.]*jottings.* Undo in part", read(step))
    asking = undo(step, operator)
    assert re.search("Not undone: [^.]*jottings", read(asking))
    finish(asking, operator)
    assert re.search("Partly undone by otto .* See the undo [^.]*jottings", read(step, TASK))
    assert "Undo this undo" in read(asking, TASK)


def test_picks_make_votes_lapse_and_lapse_themselves(done, shop, send, operator, teammate, as_operator):
    step = done(DOUBLE)
    Rule.objects.create(name="Two", tool="undo", quorum=2, position=0)
    shop("UPDATE bills SET cents = 7 WHERE id < 3")
    asking = approve(undo(step, operator), teammate)
    card = f"/inbox/{asking.action_id}"
    page = as_operator.get(card)
    assert " checked" not in page.text
    one, other = boxes(page)

    shop("UPDATE bills SET cents = 8 WHERE id = 2")
    refused = send(page, {"pick": [one, other], "decision": "edit"})
    assert "has changed again" in refused.text
    assert re.findall(r'value="([^"]+)" checked', refused.text) == [one]

    send(refused, {"decision": "edit"})
    revision = fresh(asking).action.revision
    assert (revision.args["overwrite"], [vote.by for vote in revision.decisions.all()]) == ([one], [operator])
    assert f'value="{one}" checked' in signed_in(teammate).get(card).text


def test_open_pages_learn_that_an_undo_was_rejected(done, operator, as_operator):
    step = done(DOUBLE)
    asking, feed = undo(step, operator), CardFeed(step.action_id)
    assert "An undo waits" in feed.read(Drawings())(operator, Place())["card"]
    assert feed.follows(f"task-{asking.task_id}")
    reject(asking, operator)
    step.task.refresh_from_db()
    update = as_operator.get(f"/tasks/{step.task_id}?since={step.task.last_seq}").text
    assert f'formaction="/inbox/{step.action_id}/undo"' in update


def test_files_are_diffs_and_timelines_make_no_query_for_each_undo(model, operator, read, as_operator):
    allow_files()
    model.play([("write_file", {"path": f"{name}.md", "content": "A line\n"}) for name in "abc"], "Done.")
    task = start(operator)
    counts = []
    for step in task.steps.with_actions():
        asking = undo(step, operator)
        assert "Files 1 to restore" in (words := read(asking))
        assert re.search(r"\.md Remove .*-A line", words)
        finish(asking, operator)
        with CaptureQueriesContext(connection) as queries:
            for query in ("", "?since=1"):
                as_operator.get(f"/tasks/{task.pk}{query}")
        counts.append(len(queries))
    assert len(set(counts)) == 1
    assert "1 event matches" in read(asking, TASK + "?q=restored")


def test_notices_give_counts_and_no_rows(done, operator, teammate):
    teammate.email = "tess@example.com"
    teammate.save()
    Connection.objects.create(kind="mailbox", name="demo")
    asking = undo(done("DELETE FROM bills WHERE id < 3"), operator)
    notify(asking.task_id)
    told = gathered_content(teammate.notices.get())
    assert told["actions"][0]["summary"].startswith('Undo (2 to restore) of sql(query="DELETE FROM bills WHERE id < 3"')
    ending = ending_content(finish(asking, teammate).task)
    assert (ending["title"], ending["result"]) == ("Your undo has ended", "The call was undone.")
    assert "Payee" not in str([told, ending])


def test_an_undos_task_is_titled_in_the_readers_language(done, read, operator, monkeypatch):
    asking = undo(step := done(DOUBLE), operator)
    monkeypatch.setattr("approvals.phrases.gettext", lambda message: message.replace("Undo step", "Reverse step"))
    assert Task.objects.get(pk=asking.task_id).goal == f"Undo step 1 (sql) of task #{step.task_id}"
    for words in (read(asking), read(asking, TASK), read(asking, "/tasks")):
        assert "Reverse step 1 (sql)" in words
        assert "Undo step" not in words
