import re
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.models import Action
from taskagent.pages.tasks import timeline
from taskagent.pages.tasks.progress import Progress
from taskagent.tasks.models import Task, Worker
from taskagent.tasks.verbs.decide import decide
from taskagent.tasks.verbs.submit import submit


@pytest.fixture
def outside(robot):
    return submit(robot, "Pay the bills", driver="outside")


def rows(response):
    return [int(seq) for seq in re.findall(r'id="event-(\d+)"', response.text)]


def test_it_says_why_nothing_is_moving(as_operator, task, ask):
    assert "Waiting for an operator" in as_operator.get(f"/tasks/{ask().task_id}").text
    assert "No worker is alive" in as_operator.get(f"/tasks/{task.pk}").text
    Worker.objects.create(name="one", seen_at=timezone.now())
    assert "Waiting for a free worker" in as_operator.get(f"/tasks/{task.pk}").text
    Task.objects.filter(pk=task.pk).update(wake_at=timezone.now() + timedelta(minutes=1))
    assert "The next try is at <time" in as_operator.get(f"/tasks/{task.pk}").text


def test_overlapping_waits_for_people_count_once(outside, ask):
    def minute(n):
        return outside.created_at + timedelta(minutes=n)

    for start, end in [(1, 5), (2, 3), (4, 6), (8, 9)]:
        Action.objects.filter(pk=ask(task=outside).action_id).update(created_at=minute(start), decided_at=minute(end))
    outside.ended_at = minute(10)
    assert (Progress(outside).waited, Progress(outside).worked) == (timedelta(minutes=6), timedelta(minutes=4))


def test_a_long_timeline_comes_in_windows(as_operator, outside, ask, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(timeline, "WINDOW", 6)
    for _ in range(19):
        ask(task=outside)
    url = f"/tasks/{outside.pk}"
    with django_assert_num_queries(16):
        assert rows(as_operator.get(url)) == [15, 16, 17, 18, 19, 20]
    assert rows(as_operator.get(f"{url}/earlier/14")) == [9, 10, 11, 12, 13, 14]
    assert 'cited" id="event-5"' in as_operator.get(f"{url}?event=5").text


def test_a_cursor_gets_only_new_and_changed_rows(as_operator, outside, ask, operator):
    first, _ = ask(task=outside), ask(task=outside)
    decide(first, operator, approve=True, revision=1)
    ask(task=outside)
    assert rows(as_operator.get(f"/tasks/{outside.pk}?since=3")) == [5, 2]
    assert "otto approved" in as_operator.get(f"/steps/{first.pk}").text


def test_cancelling_twice_is_explained(as_admin, task):
    assert "Cancelled by ada" in as_admin.post(f"/tasks/{task.pk}/cancel", follow=True).text
    assert "already ended" in as_admin.post(f"/tasks/{task.pk}/cancel", follow=True).text


@pytest.mark.parametrize("accepted", [True, False])
def test_reviewing(as_operator, task, accepted):
    url, data = f"/tasks/{task.pk}", {"accepted": str(accepted).lower(), "comment": "Noted"}
    assert "once it has ended" in as_operator.post(url, data).text
    Task.objects.update(status="succeeded", ended_at=timezone.now(), result="**Done**")
    assert "<strong>Done</strong>" in as_operator.post(url, data, follow=True).text
    assert Task.objects.get().accepted is accepted
