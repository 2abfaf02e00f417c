"""The changes that take one click, from a skill's page or from the review list."""

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from memory.models import Memory, Skill
from taskagent.curation import skill_verbs
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.refusals import warned_of


@require_POST
@for_admins
def change(request: SignedIn, pk: int) -> HttpResponse:
    with warned_of(request):
        messages.success(request, _make(request, get_object_or_404(Skill, pk=pk)))
    return redirect("review-skills") if "from_review" in request.POST else redirect("skill", pk)


def _make(request: SignedIn, skill: Skill) -> str:
    """Says what was done."""
    by = request.user
    match request.POST.get("change"):
        case "enable":
            skill_verbs.set_enabled(skill, by, enabled=True)
            return _("Enabled.")
        case "disable":
            skill_verbs.set_enabled(skill, by, enabled=False)
            return _("Disabled. New tasks no longer get it.")
        case "approve":
            skill_verbs.approve(skill, by, seen=_number(request, "version"))
            return _("Marked as reviewed.")
        case "trust":
            skill_verbs.grant_trust(skill, by, seen=_number(request, "restarts"))
            return _("Trusted. Its writes now follow the rules.")
        case "withdraw-trust":
            skill_verbs.withdraw_trust(skill, by)
            return _("Trust withdrawn. Its writes ask again.")
        case "reinstate":
            skill_verbs.reinstate(skill, by)
            return _("Reinstated.")
        case "restore":
            skill_verbs.restore(get_object_or_404(skill.versions, number=_number(request, "version")), by)
            return _("Restored.")
        case "share":
            skill_verbs.set_shared(skill, by, is_shared=True, seen=_number(request, "version"))
            return _("Every agent now gets it.")
        case "unshare":
            skill_verbs.set_shared(skill, by, is_shared=False)
            return _("Agents now get it only if their requester’s runs taught it.")
        case "rest":
            skill_verbs.rest_on(skill, [*skill.rests_on.all(), _memory(request)], by)
            return _("It now rests on that memory.")
        case "free":
            skill_verbs.rest_on(skill, skill.rests_on.exclude(pk=_number(request, "memory")), by)
            return _("It no longer rests on that memory.")
    raise BadRequest("There is no such change.")


def _memory(request: SignedIn) -> Memory:
    number = _number(request, "memory")
    memory = Memory.objects.filter(pk=number).exclude(status=Memory.Status.RETIRED).first()
    if memory is None or memory.has_expired:
        raise ValidationError(_("Memory #%d is retired or out of date, or does not exist.") % number)
    return memory


def _number(request: SignedIn, name: str) -> int:
    return int(forms.IntegerField().clean(request.POST.get(name, "").strip().removeprefix("#")) or 0)
