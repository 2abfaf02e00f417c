from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from memory.library import checked
from memory.models import Skill, SkillVersion
from memory.skills.definition import Definition
from memory.skills.parse import parse
from taskagent.curation import skill_verbs
from taskagent.curation.skill_replay import replay_sources
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.forms import posted
from taskagent.pages.refusals import shown_on
from taskagent.pages.wording import plain_words
from taskagent.pages.yaml_editor import SourceForm, difference

STARTER = """\
name: count-rows
description: Counts the rows of a table.

triggers:
  - Count the rows of {table}
example: Count the rows of orders

parameters:
  table:
    type: word

steps:
  - id: counting
    tool: sql
    why: Count the rows.
    args:
      query: SELECT count(*) AS total FROM ${{ sql_name(table) }}

result: It has ${{ number(counting.result.rows[0].total) }} rows.
"""


class SkillForm(SourceForm):
    def clean_source(self) -> str:
        return checked(self.cleaned_data["source"])

    @property
    def definition(self) -> Definition:
        return parse(self.cleaned_data["source"])


@for_admins
def add(request: SignedIn) -> HttpResponse:
    form = SkillForm(posted(request), initial={"source": STARTER})
    if form.is_to_be_saved:
        with shown_on(form):
            version = skill_verbs.add(form.cleaned_data["source"], request.user)
            messages.success(request, _("Saved."))
            return redirect("skill", version.skill_id)
    return _page(request, form, plain=plain_words(form.definition) if form.is_valid() else None)


@for_admins
def edit(request: SignedIn, pk: int) -> HttpResponse:
    current = get_object_or_404(SkillVersion.objects.select_related("skill"), current_of=pk)
    skill = current.skill
    form = SkillForm(posted(request), initial={"source": current.source, "seen": current.number})
    if form.is_to_be_saved:
        with shown_on(form):
            try:
                skill_verbs.edit(skill, form.cleaned_data["source"], request.user, seen=form.cleaned_data["seen"])
            except Conflict as conflict:
                return _collision(request, form, skill, conflict)
            replay = replay_sources(skill, form.definition)
            (messages.success if replay.is_sound else messages.warning)(request, f"{_('Saved.')} {replay.words}")
            return redirect("skill", pk)
    return _page(request, form, skill=skill, **(_preview(form, current) if form.is_valid() else {}))


def _preview(form: SkillForm, current: SkillVersion) -> dict[str, Any]:
    return {
        "plain": plain_words(form.definition),
        "replay": replay_sources(current.skill, form.definition),
        "change": difference(current.source, form.cleaned_data["source"]),
    }


def _collision(request: SignedIn, form: SkillForm, skill: Skill, conflict: Conflict) -> HttpResponse:
    current = skill.versions.get(current_of=skill)
    form.allow_replacing(current.number)
    form.add_error(None, conflict)
    return _page(request, form, skill=skill, change=difference(current.source, form.cleaned_data["source"]))


def _page(request: SignedIn, form: SkillForm, **context: Any) -> HttpResponse:
    return render(request, "skills/edit.html", {"form": form, **context})
