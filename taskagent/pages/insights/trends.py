"""The questions that are answered week by week."""

from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from django.db.models import Max
from django.urls import reverse
from django.utils.translation import gettext as _

from taskagent.insights.models import Mark, Measure, Part
from taskagent.insights.selection import Period
from taskagent.pages.insights.charts import MAX_RANKED, Columns, Line, Ranking, Series
from taskagent.pages.insights.figures import Figures
from taskagent.pages.insights.rows import with_sources

STEADY = 0.1  # a smaller change than this share is no trend


def asking(tasks: Figures) -> dict[str, Any]:
    asks, corrections = tasks.beside(Measure.ASK), tasks.beside(Measure.CORRECTION)
    halves = _halves(tasks)
    return {
        "asks": asks,
        "corrections": corrections,
        "ask_trend": halves and _trend(asks, *halves),
        "correction_trend": halves and _trend(corrections, *halves),
        "charts": [
            _per_task(_("Requests per task"), _("Requests"), "active", asks),
            _per_task(_("Corrections per task"), _("Corrections"), "pause", corrections),
        ],
    }


def recurring(tasks: Figures) -> dict[str, Any]:
    mistakes = tasks.beside(Measure.MISTAKE)
    repeats = mistakes.of(Part.AGAIN)
    series = [_counts(mistakes, Part.FIRST, "neutral"), _counts(mistakes, Part.AGAIN, "bad")]
    halves = _halves(tasks)
    return {
        "all": mistakes,
        "repeats": repeats,
        "lately": halves and repeats.during(halves[1]),
        "chart": Columns(_("Mistakes"), tasks.selection.period, series, lambda span: mistakes.during(span).count()),
        "ranking": Ranking(_("Most repeated"), [_("Repeats")], _most_repeated(repeats), repeats),
    }


def skills(tasks: Figures) -> dict[str, Any]:
    driven, savings = tasks.beside(Measure.DRIVER), tasks.beside(Measure.SAVING)
    tones = {Part.SKILL: "good", Part.HANDED_OVER: "pause", Part.MODEL: "neutral"}
    on_skills, title = driven.of(Part.SKILL), _("Tasks, and the share on skills")
    series = [_counts(driven, part, tone) for part, tone in tones.items()]
    totals = savings.totals()
    best = [savings.named(name) for name in sorted(totals, key=lambda name: -totals[name].tokens)[:MAX_RANKED]]
    lines = [
        Line(one.selection.label, [(_("Tokens"), "good", one.tokens())], [one.count(), one.tokens()]) for one in best
    ]
    return {
        "all": driven,
        "on_skills": on_skills,
        "savings": savings,
        "chart": Columns(title, tasks.selection.period, series, lambda span: on_skills.during(span).share()),
        "ranking": Ranking(_("Skill"), [_("Runs"), _("Tokens saved")], lines, savings),
    }


def _halves(tasks: Figures) -> tuple[Period, Period] | None:
    """The earlier and the later of the weeks that had tasks, or nothing if there are too few to compare."""
    period = tasks.selection.period
    busy = [span for span in period.spans() if tasks.during(span).rows]
    if len(busy) < 2:
        return None
    middle = busy[len(busy) // 2].first
    return _between(period, busy[0].first, middle - timedelta(weeks=1)), _between(period, middle, busy[-1].last)


def _between(period: Period, first: date, last: date) -> Period:
    return replace(period, last=last, weeks=(last - first).days // 7 + 1)


def _trend(figures: Figures, earlier: Period, later: Period) -> dict[str, Any]:
    before, after = figures.during(earlier).per_task(), figures.during(later).per_task()
    is_steady = abs(after.value - before.value) <= STEADY * before.value
    return {
        "before": before,
        "after": after,
        "way": "steady" if is_steady else "up" if after.value > before.value else "down",
    }


def _per_task(title: str, name: str, tone: str, figures: Figures) -> Columns:
    rate = Series(_("Per task"), tone, lambda span: figures.during(span).per_task())
    context = [
        Series(_("Tasks"), "", lambda span: figures.beside(Measure.TASK).during(span).count()),
        Series(name, "", lambda span: figures.during(span).count()),
    ]
    return Columns(title, figures.selection.period, [rate], rate.figure, context)


def _counts(figures: Figures, part: Part, tone: str) -> Series:
    return Series(str(part.label), tone, lambda span: figures.of(part).during(span).count())


def _most_repeated(repeats: Figures) -> list[Line]:
    """Each is told by its latest time."""
    totals = repeats.totals()
    keys = sorted(totals, key=lambda key: -totals[key].rows)[:MAX_RANKED]
    latest = repeats.selection.marks().filter(label__in=keys).values("label").annotate(latest=Max("id"))
    marks = {mark.label: mark for mark in with_sources(Mark.objects.filter(pk__in=latest.values("latest")))}
    return [_mistake(repeats.named(key), marks[key]) for key in keys if key in marks]


def _mistake(repeats: Figures, latest: Mark) -> Line:
    count, event = repeats.count(), latest.event
    url = f"{reverse('task', args=[event.task_id])}?event={event.seq}#event-{event.seq}" if event else ""
    return Line(
        event.phrase if event else _("In a task that has been deleted"), [(_("Repeats"), "bad", count)], [count], url
    )
