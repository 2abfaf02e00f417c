"""The busiest pages make as many queries for many rows as for few."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from taskagent.tasks.engine.outcomes import Answered
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.models import Task
from taskagent.tasks.verbs import outside
from taskagent.tasks.verbs.submit import submit
from tests.driving import approve, reject


@pytest.fixture
def grow(ask, robot, operator):
    """Each call adds one of every kind of row, and gives the ids of the one long task and of a pending action."""
    session = submit(robot, "Tidy up", driver=Task.Driver.OUTSIDE)

    def add(number):
        outside.add_note(session, robot, f"Note {number}")
        reject(ask("pay", {"amount": number}, task=session), operator, comment=f"Never pay {number}")
        step = approve(ask("pay", {"amount": -number}, task=session), operator, amount=100 + number)
        outside.report(outside.claim(step, robot), robot, Answered(error=f"No {'very ' * number}good"))
        ask("post", {"to": number}, task=session)
        learn(session.pk)
        return {"task": session.pk, "action": ask("pay", {"amount": 120 + number}).action_id}

    return add


def test_no_page_makes_a_query_for_each_row(as_operator, grow):
    timelines = [f"/tasks/{{task}}{query}" for query in ("", "?since=3", "?event=4", "?q=pay", "?show=decisions")]
    urls = [
        "/inbox",
        "/inbox?q=pay",
        "/inbox/reject",
        "/inbox/{action}",
        "/tasks",
        *timelines,
        "/memories",
        "/memories?q=pay",
    ]

    def counts(ids):
        counted = {}
        for url in urls:
            with CaptureQueriesContext(connection) as queries:
                assert as_operator.get(url.format(**ids)).status_code == 200, url
            counted[url] = len(queries)
        return counted

    few = counts(grow(1))
    assert counts([grow(number) for number in range(2, 6)][-1]) == few
