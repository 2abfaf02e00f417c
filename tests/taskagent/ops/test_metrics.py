import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from approvals.models import Action
from taskagent.accounts.tokens import issue_token
from taskagent.ops.retention import remove_tasks
from taskagent.tasks.models import Task, Worker
from taskagent.tasks.verbs.submit import submit
from taskagent.tasks.verbs.take_back import take_back
from tests.driving import approve, pending, reject, run, start
from tests.taskagent.ops.retention.conftest import age

TOKEN = "a-fictional-scrape-token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
WRITE = [("write_file", {"path": "workspace/a.txt", "content": "a"})]


@pytest.fixture
def scrape(transactional_db, client, settings):
    settings.METRICS_TOKEN = TOKEN

    def scrape():
        families = text_string_to_metric_families(client.get("/metrics", headers=BEARER).content.decode())
        samples = (sample for family in families for sample in family.samples)
        return {" ".join([one.name.removeprefix("taskagent_"), *one.labels.values()]): one.value for one in samples}

    return scrape


def counters(figures):
    return {name: value for name, value in figures.items() if "_total" in name}


def test_they_are_off_until_a_token_is_set(client):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_only_their_own_token_opens_them_and_it_opens_nothing_else(client, settings, admin):
    settings.METRICS_TOKEN = TOKEN
    client.force_login(admin)
    for given in ("", "Bearer é", f"Basic {TOKEN}", f"Bearer {TOKEN}x", f"Bearer {issue_token(admin)}"):
        assert client.get("/metrics", headers={"Authorization": given}).status_code == 401
    assert client.get("/api/v1/actions", headers=BEARER).status_code == 401


def test_they_show_what_waits_with_the_same_series_and_queries(scrape, operator, rules, model):
    with CaptureQueriesContext(connection) as queries:
        empty = scrape()
    count = len(queries)
    model.play(WRITE, WRITE)
    start(operator)
    lost = pending(start(operator))[0]
    Action.objects.filter(pk=lost.action_id).update(status="unknown")
    Action.objects.update(created_at=timezone.now() - timedelta(hours=1))
    Task.objects.filter(pk=submit(operator, "Soon").pk).update(wake_at=timezone.now() - timedelta(minutes=5))
    Worker.objects.create(name="alive", seen_at=timezone.now())
    Worker.objects.create(name="dead", seen_at=timezone.now() - timedelta(minutes=1))

    with CaptureQueriesContext(connection) as queries:
        figures = scrape()
    assert (figures.keys(), len(queries)) == (empty.keys(), count)
    assert not any("tasks_event" in query["sql"] for query in queries)
    ones = ("tasks queued", "pending_actions", "unknown_actions", "workers", "due_jobs work")
    assert [figures[name] for name in (*ones, "tasks waiting")] == [1, 1, 1, 1, 1, 2]
    assert figures["oldest_pending_action_seconds"] >= 3600
    assert figures["job_lag_seconds work"] >= 300


def test_no_counter_falls_in_a_purge(scrape, operator, rules, model):
    for decide in (approve, reject):
        model.play(WRITE, "Done.")
        take_back(approve(pending(task := start(operator))[0], operator), operator)
        decide(pending(task)[0], operator)
        run(task)
    Task.objects.update(cost="0.1", input_tokens=20)
    before = counters(scrape())
    assert (before["decisions_total approved"], before["decisions_total rejected"]) == (3, 1)
    assert before["taken_back_approvals_total"] == 2
    assert (before["cost_dollars_total"], before["tokens_total input"]) == (0.2, 40)
    for task in Task.objects.all():
        age(task)
        list(remove_tasks(timezone.now() - timedelta(days=30)))
        assert counters(scrape()) == before
    assert scrape()["tasks succeeded"] == 0


def test_a_members_usage_counts_once(scrape, task):
    Task.objects.update(input_tokens=10)
    task.pk, task.parent_id, task.rights, task.input_tokens = None, task.pk, {}, 10
    task.save()
    assert scrape()["tokens_total input"] == 10


def test_the_docs_name_every_metric_and_no_other(scrape):
    page = (Path(__file__).parents[3] / "docs/deployment.md").read_text()
    assert set(re.findall(r"\btaskagent_(\w+)", page)) == {name.split()[0] for name in scrape()}
