from datetime import UTC, datetime

import pytest
from django.utils import timezone, translation

from approvals import previews
from approvals.models import Rule
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.phrases import Phrase, for_reader, say
from taskagent.tasks.stock_phrases import STOCK, recognised
from taskagent.teams import merging


@pytest.fixture(autouse=True)
def _in_chinese():
    with translation.override("zh-hans"):
        yield


def recorded(task, summary):
    with changing(task.pk) as locked:
        record(locked, Kind.NOTED, summary)
    return task.events.get()


def test_a_phrase_is_stored_in_english_and_read_in_the_readers_language(task):
    event = recorded(task, say("{by} rejected {tool}. {comment}", by="ann", tool="pay", comment="The task failed."))
    assert event.summary == "ann rejected pay. The task failed."
    assert for_reader(event.phrase) == "ann 驳回了 pay。The task failed."


def test_text_that_is_no_phrase_stays_as_it_is(task):
    event = recorded(task, "The task failed.")
    assert (event.wording, for_reader(event.phrase)) == (None, "The task failed.")


def test_values_are_masked_cut_and_never_read_as_placeholders(task):
    text = say("{by} noted: {text}", by="ann", text="{by} %(by)s \0 password=hunter2hunter2 " + "x" * 5000)
    event = recorded(task, say("The task will try again. {error}", error=text))
    assert for_reader(event.phrase).startswith("任务将重试。ann 备注：{by} %(by)s \ufffd password=••• x")
    assert len(str(event.wording)) < 450


def test_a_time_is_stored_in_utc_and_read_in_the_readers_zone(task):
    until = datetime(2030, 1, 7, 2, 30, tzinfo=UTC)
    with timezone.override("Asia/Shanghai"):
        event = recorded(task, say("{tool} waits until {time}. {why}", tool="pay", time=until, why=""))
        assert event.summary == "pay waits until 02:30 UTC."
        assert for_reader(event.phrase) == "pay 将等到 10:30 Asia/Shanghai 再执行。"


def test_what_other_packages_store_is_known_again(rules):
    counted = {"kind": "sql", "count": 2, "sample": {"rows": []}, "uncounted": []}
    drifts = [previews.drift(counted, now) for now in (None, counted | {"count": None}, counted | {"count": 9000})]
    texts = [*drifts, *merging.WHY.values(), *(text for rule in Rule.objects.all() for text in (rule.name, rule.why))]
    assert [text for text in texts if not isinstance(recognised(text), Phrase)] == []
    assert for_reader(recognised(drifts[2])) == "批准时为 2 行，现在会影响 9,000 行。"


def test_knowing_a_sentence_again_never_changes_its_english():
    texts = [*STOCK, "It only reads. Mostly.", " It only reads.", "The rows could not be counted. \n"]
    assert [recognised(text) for text in texts] == texts
