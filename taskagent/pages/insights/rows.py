"""The list behind a figure."""

from collections.abc import Callable, Sequence
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Prefetch, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from approvals.concerns.concern import ConcernKind
from approvals.models import Rule
from memory.models import Evidence, Skill
from taskagent.insights.models import BACKGROUND, NO_CONCERN, TIMED, Mark, Measure, Part
from taskagent.insights.selection import Selection, Sheet
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.insights.charts import days_of
from taskagent.pages.insights.figures import Figure, Figures, in_digits, length_in_words
from taskagent.pages.insights.forms import SelectionForm, query_for
from taskagent.pages.listing import PAGE_SIZE
from taskagent.tasks.models import BackgroundCall, Event, Task
from taskagent.tasks.models.usage import cost_in_words

Summary = dict[Promise, Callable[[Figures], Figure]]
SUMMARIES: dict[str, Summary] = {
    Measure.ASK: {_("Per task"): Figures.per_task},
    Measure.CORRECTION: {_("Per task"): Figures.per_task},
    Measure.SAVING: {_("Tokens saved"): Figures.tokens},
    Measure.WORK: {
        _("Cost"): Figures.cost,
        _("Tokens"): Figures.tokens,
        _("Cached"): Figures.cached_tokens,
        _("With no price"): Figures.unpriced_tokens,
        _("Estimated"): Figures.estimated_tokens,
    },
}
CONCERNS = {**dict(ConcernKind.choices), NO_CONCERN: _("No concern")}
OF_TIMED_CALLS: Summary = {_("Mean"): Figures.mean, _("In all"): Figures.time}
OF_ALL_WAITS: Summary = {_("Median"): Figures.median, _("95th percentile"): Figures.p95}


@for_operators
def rows(request: SignedIn) -> HttpResponse:
    form = SelectionForm(request.GET)
    if not form.is_valid():
        return render(request, "insights/rows.html", {"form": form}, status=400)
    selection = form.selection()
    is_by_length = selection.measure == Measure.WAIT or selection.parts == TIMED
    order = ["-microseconds", "-id"] if is_by_length else ["-week", "-at", "-id"]
    ids = selection.marks().order_by(*order).values_list("pk", flat=True)  # which an index has, however far the page
    page = Paginator(ids, PAGE_SIZE).get_page(request.GET.get("page"))
    marks = list(with_sources(Mark.objects.filter(pk__in=list(page)).order_by(*order)))
    context = {"form": form, "page": page, "rows": _rows(marks), "is_by_length": is_by_length}
    context["count"] = in_digits(page.paginator.count)
    return render(request, "insights/rows.html", context | _heading(selection, form.filters()))


def with_sources(marks: QuerySet[Mark]) -> QuerySet[Mark]:
    """Loads each mark's task and event, which are None once they have been purged."""
    tasks = Task.objects.select_related("requester").only("goal", "requester__name")
    return marks.prefetch_related(Prefetch("task", tasks), Prefetch("event", Event.objects.order_by()))


def _heading(selection: Selection, filters: list[str]) -> dict[str, Any]:
    figures = Figures(Sheet(selection.period, {selection.measure, Measure.TASK}), selection)
    name = _name(selection.measure, selection.parts, selection.label)
    parts = [_("Background calls")] if selection.parts == BACKGROUND else [Part(one).label for one in selection.parts]
    days = f"{days_of(selection.period)} (UTC)"  # unlike the rows' own times, which are in the reader's zone
    return {
        "title": Measure(selection.measure).label,
        "terms": [str(term) for term in (name, *parts, *filters, days) if term],
        "summary": [(name, figure(figures).text) for name, figure in _summary(selection).items()],
        "back": query_for(selection.period),
    }


def _name(measure: str, parts: Sequence[str], label: str) -> str:
    """A label as people read it. A mistake's is only a key, and a background call's is its purpose."""
    if measure == Measure.WORK and parts and parts[0] in BACKGROUND:
        return str(dict(BackgroundCall.Purpose.choices).get(label, label))
    if measure == Measure.CONCERN:
        return str(CONCERNS.get(label, label))
    return "" if measure == Measure.MISTAKE else label


def _summary(selection: Selection) -> Summary:
    if selection.measure == Measure.WORK:
        is_timed = not selection.parts or Part.OWN in selection.parts
        return SUMMARIES[Measure.WORK] | ({_("Time"): Figures.time} if is_timed else {})
    if selection.parts == TIMED:
        return OF_TIMED_CALLS
    if selection.parts and not (selection.measure == Measure.MISTAKE and selection.label):
        return {_("Share"): Figures.share}
    return OF_ALL_WAITS if selection.measure == Measure.WAIT else SUMMARIES.get(selection.measure, {})


def _rows(marks: Sequence[Mark]) -> list[dict[str, Any]]:
    cited = Evidence.objects.filter(task_id__in={mark.task_id for mark in marks}, supports=True)
    taught = {(task, seq): memory for task, seq, memory in cited.values_list("task_id", "event_seq", "memory")}
    rules, skills = _ids(Rule.objects.all(), marks, Measure.RULING), _ids(Skill.objects.all(), marks, Measure.SAVING)
    return [
        {
            "mark": mark,
            "part": mark.part and Part(mark.part).label,
            "rule": rules.get(mark.label),
            "skill": skills.get(mark.label),
            "memory": mark.event and taught.get((mark.task_id, mark.event.seq)),
            "length": mark.microseconds and length_in_words(mark.microseconds),
            "label": _name(mark.measure, (mark.part,), mark.label),
            "cost": (mark.microdollars or mark.unpriced_tokens)
            and cost_in_words(mark.microdollars / 10**6, is_whole=not mark.unpriced_tokens),
        }
        for mark in marks
    ]


def _ids(named: QuerySet[Any], marks: Sequence[Mark], measure: str) -> dict[str, int]:
    return dict(
        named.filter(name__in={mark.label for mark in marks if mark.measure == measure}).values_list("name", "pk")
    )
