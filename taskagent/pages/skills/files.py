from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memory.models import Memory
from taskagent.curation import skill_files
from taskagent.downloads import download_whole
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.refusals import shown_on
from taskagent.pages.skills.search import SearchForm, listed
from taskagent.pages.yaml_editor import ImportForm


@for_admins
def import_files(request: SignedIn) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        with shown_on(form):
            files = form.contents(skill_files.MAX_BYTES)
            messages.success(request, skill_files.import_files(files, request.user))
            return redirect("skills")
    limits = {"max_skills": skill_files.MAX_SKILLS, "max_bytes": skill_files.MAX_BYTES}
    return render(request, "skills/import.html", {"form": form, **limits})


@for_admins
def export_all(request: SignedIn) -> HttpResponse:
    """Takes the list's filters."""
    return _download("skills.yaml", skill_files.export_yaml(SearchForm(request.GET).skills()), "application/yaml")


@for_admins
def export(request: SignedIn, pk: int) -> HttpResponse:
    skill = get_object_or_404(listed(), pk=pk)
    return _download(f"{skill.name}.yaml", skill_files.export_yaml([skill]), "application/yaml")


@for_operators
def export_agent_skill(request: SignedIn, pk: int) -> HttpResponse:
    return _download("SKILL.md", skill_files.export_agent_skill(get_object_or_404(listed(), pk=pk)), "text/markdown")


@for_operators
def export_procedure(request: SignedIn, pk: int) -> HttpResponse:
    procedure = get_object_or_404(Memory, pk=pk, kind=Memory.Kind.PROCEDURE)
    return _download("SKILL.md", skill_files.export_procedure(procedure), "text/markdown")


def _download(name: str, text: str, kind: str) -> HttpResponse:
    return download_whole(text, name, f"{kind}; charset=utf-8")
