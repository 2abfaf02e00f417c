from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.yaml_editor import difference
from taskagent.teams import library
from taskagent.teams.models import TeamVersion


@for_operators
def version_page(request: SignedIn, pk: int, number: int) -> HttpResponse:
    versions = TeamVersion.objects.filter(team=pk).select_related("team__current", "author")
    version = get_object_or_404(versions, number=number)
    previous = versions.filter(number=number - 1).first()
    context = {
        "team": version.team,
        "version": version,
        "is_current": version.pk == version.team.current_id,
        "change": difference(previous.source, version.source) if previous else "",
        "restoring": difference(version.team.version.source, version.source),
    }
    return render(request, "teams/version.html", context)


@require_POST
@for_admins
def restore(request: SignedIn, pk: int, number: int) -> HttpResponse:
    library.restore(get_object_or_404(TeamVersion, team=pk, number=number), request.user)
    messages.success(request, _("Restored."))
    return redirect("team", pk)
