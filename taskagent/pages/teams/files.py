from collections.abc import Iterable

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from taskagent.downloads import download_whole
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.refusals import shown_on
from taskagent.pages.yaml_editor import ImportForm
from taskagent.teams import files
from taskagent.teams.models import Team


@for_admins
def import_files(request: SignedIn) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        with shown_on(form):
            messages.success(request, files.import_files(form.contents(files.MAX_BYTES), request.user))
            return redirect("teams")
    limits = {"max_teams": files.MAX_TEAMS, "max_bytes": files.MAX_BYTES}
    return render(request, "teams/import.html", {"form": form, **limits})


@for_admins
def export_all(request: SignedIn) -> HttpResponse:
    return _download("teams.yaml", Team.objects.select_related("current"))


@for_admins
def export(request: SignedIn, pk: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=pk)
    return _download(f"{team.name}.yaml", [team])


def _download(name: str, teams: Iterable[Team]) -> HttpResponse:
    return download_whole(files.export_yaml(teams), name, "application/yaml; charset=utf-8")
