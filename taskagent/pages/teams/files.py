from collections.abc import Iterable

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header

from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.refusals import shown_on
from taskagent.pages.skills.files import ImportForm
from taskagent.teams import files
from taskagent.teams.models import Team


@for_admins
def import_files(request: SignedIn) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        with shown_on(form):
            chosen = [(file.name, file.read(files.MAX_BYTES + 1)) for file in form.cleaned_data["chosen"]]
            messages.success(request, files.import_files(chosen, request.user))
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
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(files.export_yaml(teams), "application/yaml; charset=utf-8", headers=headers)
