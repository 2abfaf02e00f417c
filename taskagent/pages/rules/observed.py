"""What the rules would have done with the calls of observe-only tokens."""

from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render

from approvals.models import Effect, Revision
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.listing import page_of
from taskagent.tasks.models import Step

FILTERS = {"status": "action__revisions__effect", "rule": "action__revisions__rule_name"}


@for_operators
def observed(request: SignedIn) -> HttpResponse:
    steps = Step.objects.filter(is_observed=True).with_actions().select_related("caller").defer("action__result")
    by_rule = Revision.objects.filter(action__step__is_observed=True).values("effect", "rule_name")
    tally = list(by_rule.annotate(count=Count("pk")).order_by("-count", "rule_name"))
    stops = [row for row in tally if row["effect"] != Effect.ALLOW]
    context = {
        "page": page_of(request, steps, FILTERS),
        "statuses": Effect.choices,
        "stops": stops,
        "stopped": sum(row["count"] for row in stops),
        "total": sum(row["count"] for row in tally),
    }
    return render(request, "rules/observed.html", context)
