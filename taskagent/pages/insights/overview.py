from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from taskagent.accounts.models import SIMULATED
from taskagent.insights.counting import uncounted
from taskagent.insights.models import Measure, Part, Tally
from taskagent.insights.selection import Period, Selection, Sheet
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.insights import rankings, trends
from taskagent.pages.insights.charts import days_of
from taskagent.pages.insights.figures import Figures
from taskagent.pages.insights.forms import PeriodForm

BACKLOG = 1000  # tasks; fewer are counted within seconds


@for_operators
def insights(request: SignedIn) -> HttpResponse:
    form = PeriodForm(request.GET)
    if not form.is_valid():
        return render(request, "insights/insights.html", {"form": form}, status=400)
    context = {"form": form, "is_behind": uncounted()[BACKLOG:].exists(), "is_new": not Tally.objects.exists()}
    return render(request, "insights/insights.html", context | _answers(form.period(), request.user.is_admin))


def _answers(period: Period, is_admin: bool) -> dict[str, Any]:
    tasks = Figures(Sheet(period, Measure.values), Selection(period, Measure.TASK))
    return {
        "days": days_of(period),
        "tasks": tasks,
        "simulated": tasks.of(Part.SIMULATED),
        "simulator": SIMULATED,
        "asking": trends.asking(tasks),
        "recurring": trends.recurring(tasks),
        "skills": trends.skills(tasks),
        "waiting": rankings.waiting(tasks),
        "rules": rankings.rules(tasks, may_edit=is_admin),
        "slowness": rankings.slowness(tasks),
        "failing": rankings.failing(tasks),
        "refusing": rankings.refusing(tasks),
        "costing": rankings.costing(tasks),
    }
