from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals.models import Rule
from taskagent.insights.counting import count_all
from taskagent.ops.retention import remove_tasks
from taskagent.pages.insights import overview, rows
from taskagent.tasks.engine.outcomes import Answered
from taskagent.tasks.models import Agent, JobState, Task
from taskagent.tasks.verbs.outside import claim, report
from tests.driving import approve, reject
from tests.insights import answers, check_figures, figures, listed, text_of


@pytest.fixture
def read(visit):
    def counted(url="/insights", **options):
        count_all()
        return visit(url, **options)

    return counted


def test_with_no_tasks_it_says_what_would_fill_it(read):
    assert "demo --history" in read().text


def test_each_question_has_an_answer_when_little_has_happened(read, session):
    session()
    said = answers(read())
    assert len(said) == 12
    assert said["asking"].startswith("There are too few weeks")
    assert said["waiting"] == "No wait for a person has ended."


@pytest.mark.parametrize(
    ("asks", "answer"),
    [
        ((2, 1), "Yes. Requests per task fell from 2.00 to 1.00."),
        ((0, 1), "No. Requests per task rose from 0.00 to 1.00."),
        ((1, 1), "About the same."),
    ],
)
def test_being_asked_less(read, session, ask, clock, asks, answer):
    for number in asks:
        clock.shift(timedelta(weeks=2))
        task = session()
        for _ in range(number):
            ask(task=task)
    assert answers(read())["asking"].startswith(answer)


def test_the_median_and_the_95th_percentile_are_exact_and_the_longest_wait_is_listed_first(read, ask, operator, clock):
    for minutes in (6, 90, 8, 2, 7):
        step = ask()
        clock.shift(timedelta(minutes=minutes))
        approve(step, operator)
    assert answers(read())["waiting"] == "Half were settled within 7 min, and 19 in 20 within 1.5 h."
    shown = [row["length"] for row in read("/insights/rows?measure=wait").context["rows"]]
    assert shown == ["1.5 h", "8 min", "7 min", "6 min", "2 min"]


def test_a_rule_is_always_approved_until_one_edit_and_only_admins_are_sent_to_loosen_it(read, ask, operator):
    for _ in range(5):
        step = approve(ask(), operator)
    rule = Rule.objects.get(name=step.action.revision.rule_name)
    assert answers(read())["rules"].startswith(f"{rule}: all 5 calls")
    assert f'href="/rules/{rule.pk}"' in read().text
    assert f'href="/rules/{rule.pk}"' not in read(by=operator).text
    approve(ask(), operator, amount=6)
    assert answers(read())["rules"].startswith("None.")


def test_filters_narrow_the_figures_and_their_lists(read, visit, session, ask, operator, clock, monkeypatch):
    monkeypatch.setattr(rows, "PAGE_SIZE", 2)
    clerk = Agent.objects.create(name="clerk")
    session(agent=clerk)
    clock.shift(timedelta(weeks=20))
    untyped, typed = session(agent=clerk), session(agent=clerk, task_type="invoices")
    for task in (typed, untyped, session(task_type="invoices")):
        reject(ask(task=task), operator)
    kind, mine = f"type={typed.type_id}", f"agent={clerk.pk}"
    expected = {
        "": 3,
        "weeks=26": 4,
        mine: 2,
        kind: 2,
        f"{mine}&{kind}": 1,
        "type=0&weeks=52": 2,
        "until=2031-03-09": 1,
    }
    for query, tasks in expected.items():
        assert read(f"/insights?{query}").context["tasks"].rows == tasks
        assert listed(visit, f"/insights/rows?measure=task&{query}") == ([str(tasks)], tasks)
    assert check_figures(visit, f"/insights?weeks=1&{mine}")
    assert "No task matches" in read("/insights?until=2020-01-01").text


def test_figures_outlive_a_purge_but_the_words_do_not(read, visit, ask, operator, clock):
    for _ in range(2):
        reject(ask(), operator, "Not to Pat Example")
    before = read()
    JobState.objects.update(due_at=None)
    list(remove_tasks(timezone.now() + timedelta(days=1)))
    after, corrections = read(), read("/insights/rows?measure=correction")
    assert not Task.objects.exists()
    assert figures(after) == figures(before)
    assert "Pat Example" in before.text
    assert "Pat Example" not in after.text + corrections.text
    assert corrections.text.count("has been deleted") == 2


def test_names_and_errors_stay_text(read, visit, ask, operator, robot):
    for _ in range(2):
        report(claim(approve(ask("<b>pay&part=1"), operator), robot), robot, Answered(error="<b>no"))
    page = read()
    tool = next(url for url in figures(page) if "measure=call&label" in url)
    assert "<b>" not in page.text + read(tool).text
    assert listed(visit, tool)[1] == 2


def test_queries_do_not_grow_with_the_rows(client, admin, ask, operator):
    client.force_login(admin)
    client.get("/insights")
    made = []
    for tools in (["pay"] * 2, [f"pay{number}" for number in range(5)] * 2):
        for tool in tools:
            reject(ask(tool), operator)
        count_all()
        with CaptureQueriesContext(connection) as queries:
            client.get("/insights?weeks=52")
            client.get("/insights/rows?measure=ruling")
        made.append(len(queries))
    assert made[0] == made[1]


def test_a_backlog_is_admitted(visit, ask, monkeypatch):
    monkeypatch.setattr(overview, "BACKLOG", 0)
    ask()
    assert "still to be counted" in visit().text


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("/insights?weeks=9999", "less than or equal to 52"),
        ("/insights?until=0001-01-01", "greater than or equal to 2000-01-01"),
        ("/insights?agent=99999999999999999999", "Select a valid choice"),
        ("/insights/rows", "Measure: This field is required"),
        ("/insights/rows?measure=call&label=%00", "Name: Null characters"),
    ],
)
def test_a_bad_address_names_its_fault(visit, url, cause):
    page = visit(url)
    assert page.status_code == 400
    assert cause in text_of(page.text)
