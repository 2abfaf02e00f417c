"""The Insights page. Each section answers one question, week by week or with a ranking."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from approvals.models import Effect, Rule
from approvals.rules.shipped import rule_text
from approvals.rules.suggestions import MIN_APPROVALS
from taskagent.accounts.models import SIMULATED
from taskagent.insights.counting import uncounted
from taskagent.insights.models import BACKGROUND, IN_VAIN, NO_CONCERN, TIMED, WAITS, Mark, Measure, Part, Tally
from taskagent.insights.selection import Period, Selection, Sheet, Total
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.insights.charts import MAX_RANKED, Columns, Line, Ranking, Series, days_of
from taskagent.pages.insights.figures import Figure, Figures
from taskagent.pages.insights.forms import PeriodForm
from taskagent.pages.insights.rows import CONCERNS, with_sources
from taskagent.tasks.models import BackgroundCall

BACKLOG = 1000  # tasks; fewer are counted within seconds
STEADY = 0.1  # a smaller change than this share is no trend
FAILURES = (Part.FAILED, Part.MALFORMED, Part.LOST)
REFUSALS = (Part.REFUSED, Part.UNMET, Part.RETURNED)
RULINGS = {Part.APPROVED: "good", Part.EDITED: "pause", Part.REJECTED: "bad", Part.UNDONE: "active"}
OBJECTIONS = (Part.EDITED, Part.REJECTED, Part.UNDONE)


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
        "asking": _asking(tasks),
        "recurring": _recurring(tasks),
        "skills": _skills(tasks),
        "waiting": _waiting(tasks),
        "rules": _rules(tasks, may_edit=is_admin),
        "concerns": _concerns(tasks),
        "undoing": _undoing(tasks),
        "slowness": _slowness(tasks),
        "failing": _failing(tasks),
        "refusing": _refusing(tasks),
        "costing": _costing(tasks),
        "bill": _bill(tasks),
    }


def _asking(tasks: Figures) -> dict[str, Any]:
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


def _recurring(tasks: Figures) -> dict[str, Any]:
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


def _skills(tasks: Figures) -> dict[str, Any]:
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
    """The mistakes that were repeated most, each described by its latest occurrence."""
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


def _waiting(tasks: Figures) -> dict[str, Any]:
    waits = tasks.beside(Measure.WAIT)
    buckets = {str(part.label): waits.of(part) for part in WAITS}
    lines = [
        Line(name, [(_("Waits"), "active", one.count())], [one.count(), one.share()]) for name, one in buckets.items()
    ]
    ranking = Ranking(_("Waited"), [_("Waits"), _("Share")], lines)
    return {"all": waits, "median": waits.median(), "p95": waits.p95(), "ranking": ranking}


def _rules(tasks: Figures, *, may_edit: bool) -> dict[str, Any]:
    rulings = tasks.beside(Measure.RULING)
    decided, approved = rulings.totals(), rulings.of(Part.APPROVED).totals()
    asking = dict(Rule.objects.filter(effect=Effect.ASK, enabled=True).values_list("name", "pk"))
    always = {name for name in asking.keys() & approved if MIN_APPROVALS <= approved[name].rows == decided[name].rows}
    best = _best(rulings, decided, lambda name: (name in always, decided[name].rows))
    lines = [_rule(one, name, asking.get(name) if may_edit else None, name in always) for name, one in best.items()]
    return {
        "all": rulings,
        "always": [line for line in lines if line.name in always],
        "least": MIN_APPROVALS,
        "ranking": Ranking(_("Rule"), [_("Unchanged"), _("Edited"), _("Rejected"), _("Undone")], lines, rulings),
    }


def _concerns(tasks: Figures) -> dict[str, Any]:
    decided = tasks.beside(Measure.CONCERN)
    objected = decided.of(*OBJECTIONS)
    kinds = sorted(decided.totals().keys() - {NO_CONCERN}, key=lambda kind: (-objected.named(kind).rows, kind))
    lines = [_concern(objected.named(kind)) for kind in [*kinds, NO_CONCERN]] if decided.rows else []
    return {
        "first": objected.named(kinds[0]) if kinds else None,
        "without": objected.named(NO_CONCERN),
        "ranking": Ranking(_("Concern"), [_("Decided"), _("Edited"), _("Rejected"), _("Undone"), _("Any")], lines),
    }


def _concern(objected: Figures) -> Line:
    stack = [(str(part.label), tone, objected.of(part).share()) for part, tone in RULINGS.items()]
    counts = [objected.of(*parts).count() for parts in ([], *([part] for part in OBJECTIONS))]
    return Line(str(CONCERNS[objected.selection.label]), stack, [*counts, objected.share()])


def _undoing(tasks: Figures) -> dict[str, Any]:
    by_tool, by_rule = tasks.beside(Measure.UNDONE), tasks.beside(Measure.UNDONE_BY_RULE)
    return {"all": by_tool, "tools": _undone(_("Tool"), by_tool, str), "rules": _undone(_("Rule"), by_rule, rule_text)}


def _undone(title: str, calls: Figures, name: Callable[[str], str]) -> Ranking:
    totals = calls.totals()
    counts = {label: one.count() for label, one in _best(calls, totals, lambda label: totals[label].rows).items()}
    lines = [Line(name(label), [(_("Undone"), "bad", count)], [count]) for label, count in counts.items()]
    return Ranking(title, [_("Undone")], lines, calls)


def _slowness(tasks: Figures) -> dict[str, Any]:
    calls = tasks.beside(Measure.CALL).of(*TIMED)
    totals = calls.totals()
    best = _best(calls, totals, lambda tool: totals[tool].microseconds / totals[tool].rows)
    lines = [
        Line(tool, [(_("Mean"), "active", one.mean())], [one.mean(), one.count(), one.time()])
        for tool, one in best.items()
    ]
    return {"first": _first(best), "ranking": Ranking(_("Tool"), [_("Mean"), _("Calls"), _("In all")], lines, calls)}


def _failing(tasks: Figures) -> dict[str, Any]:
    calls, retries = tasks.beside(Measure.CALL), tasks.beside(Measure.RETRY)
    failures = calls.of(*FAILURES)
    failed, retried = failures.totals(), retries.totals()
    best = _best(
        failures, failed | retried, lambda tool: failed.get(tool, Total()).rows + retried.get(tool, Total()).rows
    )
    lines = [_tool(tool, one, retries.named(tool)) for tool, one in best.items()]
    return {
        "calls": calls,
        "most_failed": _first(_best(failures, failed, lambda tool: failed[tool].rows)),
        "most_retried": _first(_best(retries, retried, lambda tool: retried[tool].rows)),
        "ranking": Ranking(_("Tool"), [_("Failed"), _("Of calls"), _("Retries")], lines, failures),
    }


def _refusing(tasks: Figures) -> dict[str, Any]:
    results = tasks.beside(Measure.RESULT)
    refusals = results.of(*REFUSALS)
    judged, refused = results.totals(), refusals.totals()
    best = _best(refusals, judged, lambda who: (refused.get(who, Total()).rows, judged[who].rows))
    lines = [_results(who, one) for who, one in best.items()]
    return {
        "all": results,
        "first": _first(best) if refused else None,
        "ranking": Ranking(_("Agent or role"), [_("Refused"), _("Share"), _("Judged")], lines, results),
    }


def _costing(tasks: Figures) -> dict[str, Any]:
    work = tasks.beside(Measure.WORK).of(Part.OWN)
    totals = work.totals()
    size = _size_of(work)
    best = _best(work, totals, lambda role: (size(work.named(role)).value, totals[role].microseconds))
    lines = [
        Line(role, [(_("Used"), "active", size(one))], [one.cost(), one.tokens(), one.time(), one.count()])
        for role, one in best.items()
    ]
    headings = [_("Cost"), _("Tokens"), _("Time"), _("Tasks")]
    ranking = Ranking(_("Agent or role"), headings, lines, work)
    return {"all": work, "first": _first(best), "is_by_cost": size is Figures.cost, "ranking": ranking}


def _bill(tasks: Figures) -> dict[str, Any]:
    work = tasks.beside(Measure.WORK)
    calls, size = work.of(*BACKGROUND), _size_of(work)
    totals = calls.totals()
    lines = [
        Line(
            str(BackgroundCall.Purpose(purpose).label),
            [(_("Used"), "active", size(one))],
            [one.cost(), one.tokens(), one.count(), one.of(*IN_VAIN).count()],
        )
        for purpose, one in _best(calls, totals, lambda purpose: size(calls.named(purpose)).value).items()
    ]
    headings = [_("Cost"), _("Tokens"), _("Calls"), _("In vain")]
    return {"all": work, "background": calls, "ranking": Ranking(_("Background calls"), headings, lines)}


def _size_of(work: Figures) -> Callable[[Figures], Figure]:
    """What to compare work by. Costs mislead where some of it had no price."""
    if work.total.microdollars and not work.total.unpriced_tokens:
        return Figures.cost
    return Figures.tokens if work.total.tokens else Figures.time


def _best(figures: Figures, totals: Mapping[str, Total], score: Callable[[str], Any]) -> dict[str, Figures]:
    return {label: figures.named(label) for label in sorted(totals, key=score, reverse=True)[:MAX_RANKED]}


def _first(ranked: Mapping[str, Figures]) -> Figures | None:
    return next(iter(ranked.values()), None)


def _rule(rulings: Figures, name: str, pk: int | None, is_always_approved: bool) -> Line:
    stack: list[tuple[str, str, Figure]] = [
        (str(part.label), tone, rulings.of(part).count()) for part, tone in RULINGS.items()
    ]
    url, note = reverse("rule", args=[pk]) if pk else "", _("Always approved") if is_always_approved else ""
    return Line(rule_text(name), stack, [figure for *_ignored, figure in stack], url, note)


def _tool(tool: str, failures: Figures, retries: Figures) -> Line:
    stack = [(_("Failed"), "bad", failures.count()), (_("Retries"), "pause", retries.count())]
    return Line(tool, stack, [failures.count(), failures.share(), retries.count()])


def _results(who: str, refusals: Figures) -> Line:
    stack = [(_("Refused"), "bad", refusals.count()), (_("Accepted"), "neutral", refusals.of(Part.ACCEPTED).count())]
    return Line(who, stack, [refusals.count(), refusals.share(), refusals.of().count()])
