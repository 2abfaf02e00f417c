import json
import re
from html import unescape

import pytest
from asgiref.sync import async_to_sync
from django.test import AsyncClient
from django.utils import translation
from django.utils.html import strip_tags

from approvals.masking import placeholder_for
from taskagent import downloads
from taskagent.pages.tasks import search
from taskagent.pages.tasks.search import Finder
from taskagent.tasks import journal_search
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.outcomes import Answered
from taskagent.tasks.journal_search import GROUPS, Group, Search
from taskagent.tasks.models import Task
from taskagent.tasks.verbs import outside
from taskagent.tasks.verbs.submit import submit
from tests.driving import approve, reject

pytestmark = pytest.mark.postgres


@pytest.fixture
def session(robot):
    return submit(robot, "Tidy up", driver=Task.Driver.OUTSIDE)


@pytest.fixture
def note(session, robot):
    return lambda text: outside.add_note(session, robot, text).seq


def found(client, task, **query):
    return [int(seq) for seq in re.findall(r'id="match-(\d+)"', client.get(f"/tasks/{task.pk}", query).text)]


def exported(client, task, **query):
    text = client.get(f"/tasks/{task.pk}/events.jsonl", query).getvalue().decode()
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("text", "q", "near_miss"),
    [
        ("The Invoice is late", "LATE invoice", "The invoice is here"),
        ("late invoice", '"late invoice"', "invoice late"),
        ("库存清单已核对", "清单", "库存清点"),
        ("ÉCOLE (Привет)", "école (привет)", "ecole (привет)"),
        ("café", "cafe\u0301", "cafe"),
        ("50% of a_b", "0% a_b", "50 of axb"),
        ("x " * 200 + 'C:\\new 5"', 'c:\\new 5"', "C:new 5"),
    ],
)
def test_a_search_finds_text_as_it_was_written(as_operator, session, note, text, q, near_miss):
    seq, _ = note(text), note(near_miss)
    assert found(as_operator, session, q=q) == [seq]


def test_what_is_masked_is_neither_found_nor_exported(as_operator, session, ask, robot, operator):
    step = approve(ask("log_in", {"user": "ann", "password": "hunter2222"}, task=session), operator)
    outside.report(outside.claim(step, robot), robot, Answered(error="hunter2222 is wrong"))
    assert found(as_operator, session, q='"is wrong"')
    assert found(as_operator, session, q="hunter") == []
    assert "hunter" not in str(lines := exported(as_operator, session))
    assert lines[-1]["data"]["error"] == f"{placeholder_for('hunter2222')} is wrong"


def test_filters_narrow_one_another(as_operator, session, ask, note, robot, operator):
    note("pay later")
    reject(ask("pay", task=session), operator)
    step = approve(ask("post", task=session), operator)
    outside.report(outside.claim(step, robot), robot, Answered(error="No stamp"))

    def kinds(**query):
        lines = exported(as_operator, session, **query)
        assert [line["seq"] for line in lines] == found(as_operator, session, **query)
        return [line["kind"] for line in lines]

    assert kinds(show="decisions") == ["asked", "rejected", "asked", "approved"]
    assert kinds(show="problems") == ["failed"]
    assert kinds(tool="pay") == ["asked", "rejected"]
    assert kinds(show="notes", q="pay") == ["noted"]
    assert kinds(show="problems", tool="pay") == []


def test_every_group_has_its_kinds():
    assert list(GROUPS) == Group.values


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_every_word_on_the_timeline_is_found(as_operator, session, ask, note, robot, operator, language):
    note("Counted")
    reject(ask("shell", {"command": "rm -r old"}, task=session), operator, comment="")
    edited = approve(ask("ledger__sendPayment", {"to": {"bankId": 7}}, task=session, reason="Due"), operator, n=2)
    outside.report(outside.claim(edited, robot), robot, Answered(result="Fine"))
    ask("send_email", {"to": ["a@example.com", "b@example.com", "c@example.com"], "subject": "Hello"}, task=session)
    session.refresh_from_db()
    page = as_operator.get(f"/tasks/{session.pk}", headers={"Accept-Language": language}).text
    rows = page.partition('id="timeline">')[2].partition('<li class="more" id="cursor"')[0]
    text = unescape(
        strip_tags(re.sub(r'<time.*?</time>|<div class="moment-details">.*?</div>', "", rows).replace("<", " <"))
    )
    words = set(re.findall(r"[\w@.’]+", text))
    assert len(words) > 25
    with translation.override(language):
        assert [word for word in words if not Finder(session, Search(word)).numbers()] == []


def test_a_row_is_found_by_a_phrase_and_exported(as_operator, session, ask):
    ask("shell", {"command": "cat old.txt"}, task=session)
    step = ask("shell", {"command": "rm old.txt"}, task=session)
    assert found(as_operator, session, q='"delete old.txt" step 2') == [step.events.get().seq]
    assert [line["kind"] for line in exported(as_operator, session, q='"delete old.txt"')] == ["asked"]
    assert "<mark>Delete old.txt</mark>" in as_operator.get(f"/tasks/{session.pk}", {"q": '"delete old.txt"'}).text


def test_a_search_words_no_row_for_the_pages_own_words_or_a_fields_name(session, ask, monkeypatch):
    reads = [ask("get_locker", {"day": day}, task=session, reason="Due") for day in ("2026-01-01", "2026-02-02")]
    removal = ask("shell", {"command": "rm old.txt"}, task=session)
    monkeypatch.delattr(search, "row_texts")
    expected = {"step": [*reads, removal], "delete": [removal], '"get locker" reason': reads, "step 02-02": reads[1:]}
    for q, steps in (expected | {"send": [], "action": [], "2026-01-02": []}).items():
        assert Finder(session, Search(q)).numbers() == [step.events.first().seq for step in steps], q


def test_the_names_of_json_fields_are_not_found(as_operator, session, ask, robot, operator):
    step = approve(ask("post", task=session), operator)
    outside.report(outside.claim(step, robot), robot, Answered(result={"tracking": 771, "x": 'Say "parcel": y'}))
    assert [q for q in ("tracking", "args", "revision", "771", "parcel") if found(as_operator, session, q=q)] == [
        "771",
        "parcel",
    ]


def test_a_match_is_marked_in_its_data_and_stays_text(as_operator, session, ask):
    ask("post", {"body": {"lines": ["x" * 500 + " <b>Needle</b>\u202e"]}}, task=session)
    page = as_operator.get(f"/tasks/{session.pk}", {"q": "<b>needle"}).text
    assert "1 event matches." in page
    assert "args.body.lines.0" in page
    assert '<mark>&lt;b&gt;Needle</mark>&lt;/b&gt;<mark class="invisible">' in page
    assert "<b>" not in page.lower()


def test_matches_are_paged_and_lead_to_their_place_and_back(as_operator, session, note):
    seqs = [note(f"needle {number}") for number in range(52)]
    assert found(as_operator, session, q="needle", page=2) == seqs[50:]
    page = as_operator.get(f"/tasks/{session.pk}", {"q": "needle", "page": 2, "event": seqs[-1]}).text
    assert f'class="moment cited" id="event-{seqs[-1]}"' in page
    assert f'href="?q=needle&amp;page=2#match-{seqs[-1]}"' in page


def test_a_models_reply_leads_to_the_step_that_it_wanted(as_operator, session, ask):
    with changing(session.pk) as task:
        reply = record(task, Kind.REPLIED, "The model wants to call pay.")
    ask(task=session)
    page = as_operator.get(f"/tasks/{session.pk}", {"event": reply.seq}).text
    assert f'class="moment cited" id="event-{reply.seq + 1}"' in page


@pytest.mark.parametrize("query", [{"show": "all"}, {"q": "x" * 201}, {"q": "a\0"}, {"tool": "\0"}])
def test_a_bad_filter_is_named_and_exports_nothing(as_operator, session, query):
    assert 'class="notice tone-bad" role="alert"' in as_operator.get(f"/tasks/{session.pk}", query).text
    assert as_operator.get(f"/tasks/{session.pk}/events.jsonl", query).status_code == 400


def test_an_export_has_one_event_a_line(as_operator, session, note, robot, monkeypatch):
    monkeypatch.setattr(journal_search, "BATCH", 2)
    texts = [f"甲{separator}乙" for separator in "\n\r\x0b\x0c\x1c\x85\u2028\u2029"]
    seqs = [note(text) for text in texts]
    lines = exported(as_operator, session)
    assert [line["seq"] for line in lines] == [1, *seqs]
    assert [(line["actor"], line["data"]["text"]) for line in lines[1:]] == [(robot.name, text) for text in texts]


@pytest.mark.django_db(transaction=True)
def test_under_asgi_an_export_is_read_as_it_is_sent(operator, session, note, monkeypatch):
    monkeypatch.setattr(journal_search, "BATCH", 1)
    monkeypatch.setattr(downloads, "LINES_A_CHUNK", 1)
    note("one"), note("two")

    async def chunks():
        client = AsyncClient()
        await client.aforce_login(operator)
        stream = aiter((await client.get(f"/tasks/{session.pk}/events.jsonl")).streaming_content)
        first = await anext(stream)
        await session.events.filter(seq=2).adelete()
        return [first, *[chunk async for chunk in stream]]

    assert [json.loads(chunk)["seq"] for chunk in async_to_sync(chunks)()] == [1, 3]
