from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from memory.models import SkillVersion
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.yaml_editor import difference


@for_operators
def version_page(request: SignedIn, pk: int, number: int) -> HttpResponse:
    versions = SkillVersion.objects.filter(skill=pk).select_related("skill__current", "author")
    version = get_object_or_404(versions, number=number)
    previous, current = versions.filter(number=number - 1).first(), version.skill.current
    context = {
        "skill": version.skill,
        "version": version,
        "is_current": version == current,
        "change": difference(previous.source, version.source) if previous else "",
        "restoring": difference(current.source, version.source) if current else "",
    }
    return render(request, "skills/version.html", context)
