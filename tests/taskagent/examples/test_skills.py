"""The examples, run on the real tools. Their figures are checked against sums made here, row by row."""

import sqlite3
from collections import Counter
from contextlib import closing
from datetime import timedelta

import jsonschema
import pytest
from django.utils import timezone

from memory.library.choosing import find_skill
from memory.library.store import current_skills
from memory.models import SkillVersion
from memory.skills.run import Abstain, Call, Done, next_move
from taskagent.examples.install import FIRST_GOAL, REFUND_GOAL, install_examples
from taskagent.examples.shop import stock_shop
from taskagent.tools.builtin.chart import Chart
from taskagent.tools.builtin.files import WriteFile
from taskagent.tools.builtin.send_email import SendEmail
from taskagent.tools.builtin.sql import Sql
from taskagent.tools.connections.mailbox import list_messages
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection
from taskagent.tools.tool import Grant
from tests import driving
from tests.driving import approve, pending, start


@pytest.fixture
def shop(db, settings):
    install_examples()
    return settings.WORKSPACE / "shop.sqlite3"


def query(shop, sql):
    with closing(sqlite3.connect(shop)) as connection:
        return connection.execute(sql).fetchall()


def perform(call, task):
    sql, mailbox = (list(Connection.objects.filter(kind=kind)) for kind in ("sql", "mailbox"))
    tool = {tool.name: tool for tool in (Sql(sql, joins_files=True), Chart(), WriteFile(), SendEmail(mailbox))}[
        call.tool
    ]
    jsonschema.validate(call.args, tool.schema)
    defaults = {name: field["default"] for name, field in tool.schema["properties"].items() if "default" in field}
    args = defaults | call.args
    seen = tool.inspect(args, Folder(task.pk))
    grant = Grant(Folder(task.pk, seen.files), seen.facts.as_json(), seen.preview)
    return Done(call.tool, args, tool.run(args, grant), "")


def run(goal, task, *, days_later=0, reject=None):
    match, done, now = find_skill(goal, []), [], timezone.now() + timedelta(days=days_later)
    while isinstance(move := next_move(match.version.definition, match.parameters, done, now), Call):
        done.append(Done(move.tool, move.args, None, "It is live.") if move.step_id == reject else perform(move, task))
    return move


def revenue_by_category(shop, weeks_ago):
    days = {(timezone.localdate() - timedelta(days=7 * weeks_ago + ago)).isoformat() for ago in range(7)}
    categories = dict(query(shop, "SELECT id, name FROM categories"))
    products = {pk: rest for pk, *rest in query(shop, "SELECT id, category_id, price_cents FROM products")}
    cents = Counter()
    for day, product, quantity in query(shop, "SELECT ordered_on, product_id, quantity FROM orders"):
        category, price = products[product]
        cents[categories[category]] += price * quantity if day in days else 0
    return cents


def test_the_report_has_the_right_figures_and_is_emailed_with_its_chart(shop, task):
    result = run(FIRST_GOAL, task).result

    [email] = list_messages()
    report, chart = email.attachments
    assert (email.to, report.name, chart.name) == (["sales@example.com"], "report.md", "chart.png")
    assert chart.content.startswith(b"\x89PNG")
    week, before = revenue_by_category(shop, 0), revenue_by_category(shop, 1)
    rows = [line.strip("| ").split(" | ") for line in report.content.decode().splitlines() if line.startswith("| ")]
    assert [row[0] for row in rows[1:-1]] == [category for category, _ in week.most_common()]
    for category, _, revenue, share, revenue_before, change in rows[1:-1]:
        assert (revenue, revenue_before) == (f"${week[category] / 100:,.2f}", f"${before[category] / 100:,.2f}")
        assert float(share[:-1]) == pytest.approx(100 * week[category] / week.total(), abs=0.051)
        assert float(change[:-1]) == pytest.approx(100 * (week[category] / before[category] - 1), abs=0.051)
    for text in (result, email.body, report.content.decode()):
        assert f"${week.total() / 100:,.2f}" in text
    assert "](chart.png)" in result


def test_the_goal_can_name_the_recipient(shop, task):
    run(f"{FIRST_GOAL} to board@example.com.", task)
    assert list_messages()[0].to == ["board@example.com"]


def test_a_demo_left_running_for_weeks_reports_its_latest_orders(shop, task):
    assert f"${revenue_by_category(shop, 0).total() / 100:,.2f}" in run(FIRST_GOAL, task, days_later=40).result


@pytest.mark.parametrize("days_later", [3, 200])
def test_a_demo_opened_again_gains_the_missing_days(shop, task, days_later):
    old_orders, later = query(shop, "SELECT * FROM orders"), timezone.localdate() + timedelta(days=days_later)
    stock_shop(shop, later)

    assert query(shop, "SELECT * FROM orders")[: len(old_orders)] == old_orders
    assert query(shop, "SELECT count(DISTINCT ordered_on), max(ordered_on) FROM temp_weekly_ops") == [(7, str(later))]
    result = run(FIRST_GOAL, task, days_later=days_later).result
    assert f"{later:%d %b %Y}" in result
    assert "n/a" not in result


def test_a_rejected_clean_up_leaves_the_data(shop, task):
    live = query(shop, "SELECT * FROM temp_weekly_ops")
    move = run("Clean up temporary tables", task, reject="emptying")
    assert move == Abstain("The step “emptying” did not succeed: It is live.")
    assert query(shop, "SELECT * FROM temp_weekly_ops") == live


def test_an_approved_clean_up_empties_the_table(shop, task):
    [(count,)] = query(shop, "SELECT count(*) FROM temp_weekly_ops")
    assert count > 200
    assert run("Clean up temporary tables", task).result.startswith(f"Deleted {count} rows")
    assert query(shop, "SELECT * FROM temp_weekly_ops") == []


@pytest.mark.parametrize(("ticket", "concerns"), [(57, []), (58, ["from_prose"])])
def test_only_the_redirected_refund_raises_a_concern(shop, rules, operator, ticket, concerns):
    [step] = pending(task := start(operator, f"Refund ticket {ticket}"))
    assert [one["kind"] for one in step.action.revision.concerns] == concerns
    approve(step, operator)
    assert driving.run(task).result.startswith("Refunded $")
    paid = "SELECT cents = total_cents, pay_to = customer FROM refunds JOIN orders ON orders.id = order_id"
    assert query(shop, paid) == [(True, not concerns)]


def test_installing_again_changes_nothing(shop):
    orders = query(shop, "SELECT * FROM orders")
    install_examples()
    assert 2000 < len(orders) < 5000
    assert query(shop, "SELECT * FROM orders") == orders
    assert (Connection.objects.count(), SkillVersion.objects.count()) == (2, 3)
    assert [one.definition.example for one in current_skills()] == [
        "Clean up temporary tables",
        REFUND_GOAL,
        FIRST_GOAL,
    ]
