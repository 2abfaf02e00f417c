"""What a form says of the team that is chosen in it."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from taskagent.pages.access import SignedIn, for_operators
from taskagent.tasks.models import Agent
from taskagent.teams.models import Team
from taskagent.teams.rehearse import rehearse


class ChoiceForm(forms.Form):
    team = forms.ModelChoiceField(Team.objects.select_related("current"))
    agent = forms.ModelChoiceField(Agent.objects.all(), required=False)


@for_operators
def preview(request: SignedIn) -> HttpResponse:
    form = ChoiceForm(request.GET)
    if not form.is_valid():
        return HttpResponse()
    team, agent = form.cleaned_data["team"], form.cleaned_data["agent"] or Agent.default()
    context = {"team": team, "agent": agent, "problems": rehearse(team.version, agent).problems}
    return render(request, "teams/choice.html", context)
