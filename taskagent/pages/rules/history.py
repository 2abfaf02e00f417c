from django.http import HttpResponse
from django.shortcuts import render

from approvals.models import Rule, RuleVersion
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.listing import page_of


@for_operators
def history(request: SignedIn, pk: int | None = None) -> HttpResponse:
    versions = RuleVersion.objects.filter(rule_id=pk) if pk else RuleVersion.objects.all()
    context = {"page": page_of(request, versions, {}), "existing": set(Rule.objects.values_list("pk", flat=True))}
    return render(request, "rules/history.html", context)
