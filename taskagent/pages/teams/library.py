from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.listing import page_of
from taskagent.pages.refusals import warned_of
from taskagent.pages.teams.rehearsal import rehearsal_of
from taskagent.pages.yaml_editor import MAX_VERSIONS
from taskagent.tasks.models import Agent
from taskagent.teams import library
from taskagent.teams.models import Team

LATEST_TASKS = 5


class AgentForm(forms.Form):
    agent = forms.ModelChoiceField(Agent.objects.all(), label=gettext_lazy("With the rights of"), empty_label=None)


@for_operators
def teams(request: SignedIn) -> HttpResponse:
    return render(request, "teams/teams.html", {"page": page_of(request, Team.objects.select_related("current"), {})})


@for_operators
def team_page(request: SignedIn, pk: int) -> HttpResponse:
    team = get_object_or_404(Team.objects.select_related("current"), pk=pk)
    asked = AgentForm(request.GET)
    agent = asked.cleaned_data["agent"] if asked.is_valid() else Agent.default()
    context = {
        "team": team,
        "agent_form": AgentForm(initial={"agent": agent}) if Agent.objects.count() > 1 else None,
        "tasks": team.tasks.order_by("-pk")[:LATEST_TASKS],
        "schedule_count": team.schedules.count(),
        "versions": team.versions.select_related("author").defer("source").order_by("-number")[:MAX_VERSIONS],
    }
    return render(request, "teams/team.html", context | rehearsal_of(team.version, agent))


@require_POST
@for_admins
def delete(request: SignedIn, pk: int) -> HttpResponse:
    with warned_of(request):
        library.delete(get_object_or_404(Team, pk=pk), request.user)
        messages.success(request, _("Deleted."))
        return redirect("teams")
    return redirect("team", pk)
