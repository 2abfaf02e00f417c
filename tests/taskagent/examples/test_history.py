from datetime import timedelta
from itertools import islice

import pytest
from django.core.exceptions import ValidationError
from django.db.models import Sum
from django.utils import timezone

from approvals import audit
from approvals.models import Decision
from memory.library.health import savings
from memory.models import SkillUse
from taskagent.examples.history import add_history
from taskagent.examples.install import FIRST_GOAL, install_examples, install_teams
from taskagent.insights.models import Mark
from taskagent.tasks.engine.task_jobs import NOTIFY, REFLECT
from taskagent.tasks.models import Event, Task
from taskagent.tools import llm
from taskagent.tools.config import Config
from taskagent.tools.models import Connection
from tests.driving import pending, start
from tests.insights import answers, check_figures


@pytest.fixture(autouse=True)
def _demo(rules, admin):
    install_examples()
    install_teams(admin)


def test_a_short_history_fills_the_page_and_leaves_the_demo_as_it_was(client, admin):
    interrupted = add_history(weeks=2)
    assert list(islice(interrupted, 2))[-1].strip() == "Week 1 of 2: 9 tasks"
    interrupted.close()
    list(add_history(weeks=2))
    assert list(add_history(weeks=2)) == ["The simulated history is already there."]

    tasks = Task.objects.filter(parent=None, undo_by=None)
    assert Task.objects.exclude(undo_by=None).get().status == "succeeded"
    assert [task.status for task in tasks] == ["succeeded"] * 18
    assert tasks.latest("created_at").created_at < timezone.now() - timedelta(days=2)
    assert {str(decision.by) for decision in Decision.objects.all()} == {"simulated-operator"}
    assert audit.verify().seq > Decision.objects.count() - 1
    assert [*NOTIFY.pending(), *REFLECT.pending(), *Task.objects.exclude(wake_at=None)] == []
    assert not llm.has_model(Config.current())
    assert not Connection.objects.filter(kind="http")
    _check_marks_against_the_journal(tasks)

    client.force_login(admin)
    page = client.get("/insights")
    assert "Simulated history." in page.text
    assert ">Simulated<" in client.get(f"/tasks/{tasks[0].pk}").text
    assert [answer for answer in answers(page).values() if not any(map(str.isdigit, answer))] == []
    assert check_figures(client.get, "/insights?weeks=3") > 50

    [email] = pending(start(admin, FIRST_GOAL))
    assert email.action.revision.args["cc"] == []


def _check_marks_against_the_journal(tasks):
    marks, events = Mark.objects.filter, Event.objects.filter(task__undo_by=None).filter
    assert marks(measure="ask").count() == marks(measure="wait").count() == events(kind="asked").count()
    assert marks(measure="call").count() == events(kind__in=["succeeded", "failed"]).count()
    assert marks(measure="retry").count() == events(kind="retrying").count()
    assert marks(part="returned").count() == events(kind="returned").count() == 1
    assert marks(measure="driver", part="skill").count() == tasks.filter(driver="skill").count()
    used = marks(measure="work").aggregate(Sum("tokens"))["tokens__sum"]
    assert used == sum(task.input_tokens + task.output_tokens for task in tasks)
    saved = marks(measure="saving").aggregate(Sum("tokens"))["tokens__sum"]
    assert saved == pytest.approx(savings(SkillUse.objects.all()).tokens, abs=2)


def test_it_will_not_run_beside_a_real_mail_server():
    Connection.objects.create(kind="smtp", name="mail")
    with pytest.raises(ValidationError, match="real mail server"):
        list(add_history())
    assert not Task.objects.exists()
