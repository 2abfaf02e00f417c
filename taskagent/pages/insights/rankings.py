"""The questions that are answered by a ranking."""

from collections.abc import Callable, Mapping
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _

from approvals.models import Effect, Rule
from approvals.suggestions import MIN_APPROVALS
from taskagent.insights.models import TIMED, WAITS, Measure, Part
from taskagent.insights.selection import Total
from taskagent.pages.insights.charts import MAX_RANKED, Line, Ranking
from taskagent.pages.insights.figures import Figure, Figures

FAILURES = (Part.FAILED, Part.MALFORMED, Part.LOST)
REFUSALS = (Part.REFUSED, Part.UNMET, Part.RETURNED)
RULINGS = {Part.APPROVED: "good", Part.EDITED: "pause", Part.REJECTED: "bad"}


def waiting(tasks: Figures) -> dict[str, Any]:
    waits = tasks.beside(Measure.WAIT)
    buckets = {str(part.label): waits.of(part) for part in WAITS}
    lines = [
        Line(name, [(_("Waits"), "active", one.count())], [one.count(), one.share()]) for name, one in buckets.items()
    ]
    ranking = Ranking(_("Waited"), [_("Waits"), _("Share")], lines)
    return {"all": waits, "median": waits.median(), "p95": waits.p95(), "ranking": ranking}


def rules(tasks: Figures, *, may_edit: bool) -> dict[str, Any]:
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
        "ranking": Ranking(_("Rule"), [_("Unchanged"), _("Edited"), _("Rejected")], lines, rulings),
    }


def slowness(tasks: Figures) -> dict[str, Any]:
    calls = tasks.beside(Measure.CALL).of(*TIMED)
    totals = calls.totals()
    best = _best(calls, totals, lambda tool: totals[tool].microseconds / totals[tool].rows)
    lines = [
        Line(tool, [(_("Mean"), "active", one.mean())], [one.mean(), one.count(), one.time()])
        for tool, one in best.items()
    ]
    return {"first": _first(best), "ranking": Ranking(_("Tool"), [_("Mean"), _("Calls"), _("In all")], lines, calls)}


def failing(tasks: Figures) -> dict[str, Any]:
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


def refusing(tasks: Figures) -> dict[str, Any]:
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


def costing(tasks: Figures) -> dict[str, Any]:
    work = tasks.beside(Measure.WORK)
    totals = work.totals()
    best = _best(work, totals, lambda role: (totals[role].microdollars, totals[role].tokens, totals[role].microseconds))
    size = Figures.cost if work.total.microdollars else Figures.tokens if work.total.tokens else Figures.time
    lines = [
        Line(role, [(_("Used"), "active", size(one))], [one.cost(), one.tokens(), one.time(), one.count()])
        for role, one in best.items()
    ]
    headings = [_("Cost"), _("Tokens"), _("Time"), _("Tasks")]
    return {"all": work, "first": _first(best), "ranking": Ranking(_("Agent or role"), headings, lines, work)}


def _best(figures: Figures, totals: Mapping[str, Total], score: Callable[[str], Any]) -> dict[str, Figures]:
    return {label: figures.named(label) for label in sorted(totals, key=score, reverse=True)[:MAX_RANKED]}


def _first(ranked: Mapping[str, Figures]) -> Figures | None:
    return next(iter(ranked.values()), None)


def _rule(rulings: Figures, name: str, pk: int | None, is_always_approved: bool) -> Line:
    stack: list[tuple[str, str, Figure]] = [
        (str(part.label), tone, rulings.of(part).count()) for part, tone in RULINGS.items()
    ]
    url, note = reverse("rule", args=[pk]) if pk else "", _("Always approved") if is_always_approved else ""
    return Line(name, stack, [figure for *_ignored, figure in stack], url, note)


def _tool(tool: str, failures: Figures, retries: Figures) -> Line:
    stack = [(_("Failed"), "bad", failures.count()), (_("Retries"), "pause", retries.count())]
    return Line(tool, stack, [failures.count(), failures.share(), retries.count()])


def _results(who: str, refusals: Figures) -> Line:
    stack = [(_("Refused"), "bad", refusals.count()), (_("Accepted"), "neutral", refusals.of(Part.ACCEPTED).count())]
    return Line(who, stack, [refusals.count(), refusals.share(), refusals.of().count()])
