"""What the pages say of how a task stands: paused, failed or reviewed."""

import pytest
from django.http import QueryDict

from taskagent.pages.drawings import Drawings
from taskagent.pages.inbox.queue import Queue
from taskagent.pages.inbox.regions import list_regions
from taskagent.tasks.verbs.review import review
from taskagent.tasks.verbs.steer import pause, unpause
from tests.driving import pay, pending, start


def test_a_second_review_keeps_its_comment_and_replaces_the_first_only_when_told(
    as_operator, model, operator, teammate
):
    model.play("Forty-two.")
    task = review(start(operator), teammate, accepted=True, comment="Adds up")
    url, mine = f"/tasks/{task.pk}", {"accepted": "false", "comment": "Wrong month"}
    page = as_operator.post(url, mine).text
    for words in (f"{teammate} has already accepted", "Adds up", 'value="Wrong month"', "Refuse it instead"):
        assert words in page
    task.refresh_from_db()
    assert task.accepted
    page = as_operator.post(url, mine | {"replace": "true"}, follow=True).text.partition('id="timeline"')[0]
    for words in ("This result was refused.", f"{teammate} accepted the result. Adds up", "result. Wrong month"):
        assert words in page


@pytest.mark.usefixtures("ledger")
def test_a_paused_task_looks_paused(as_operator, model, operator, teammate):
    model.play([pay("ann")])
    task = pause(start(operator), teammate)
    urls = ["/tasks", f"/tasks/{task.pk}", f"/inbox/{pending(task)[0].action_id}"]
    assert [url for url in urls if "Paused</span>" in as_operator.get(url).text] == urls
    assert f"{teammate} has paused this task." in as_operator.get(urls[-1]).text
    unpause(task, teammate)
    assert [url for url in urls if "Paused</span>" in as_operator.get(url).text] == []


@pytest.mark.usefixtures("ledger")
def test_an_open_inbox_is_pushed_a_pause(model, operator):
    model.play([pay("ann")])
    task, drawings = start(operator), Drawings()
    for verb in (unpause, pause, unpause):
        verb(task, operator)
        rows = list_regions(Queue.of(operator, QueryDict()), None, drawings)["rows"]
        assert ("Paused</span>" in rows) == (verb is pause)
