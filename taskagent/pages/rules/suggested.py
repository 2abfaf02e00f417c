from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.suggestions import MIN_APPROVALS, MIN_TASKS, Suggestion, adopt, dismiss, suggestions
from taskagent import live
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.refusals import warned_of


@for_admins
def suggested(request: SignedIn) -> HttpResponse:
    found = suggestions(task_lookup="action__step__task")
    if request.method != "POST":
        context = {"suggestions": found, "approvals": MIN_APPROVALS, "tasks": MIN_TASKS}
        return render(request, "rules/suggestions.html", context)
    with warned_of(request):
        _answer(request, next((one for one in found if one.key == request.POST.get("key")), None))
    return redirect("suggestions")


def _answer(request: SignedIn, suggestion: Suggestion | None) -> None:
    if suggestion is None:
        raise Conflict(_("That is no longer suggested."))
    if "dismiss" in request.POST:
        dismiss(suggestion, request.user)
        messages.success(request, _("It will not be suggested again."))
    else:
        rule = adopt(suggestion, request.user, seen=request.POST.get("seen", ""))
        live.push("rules")
        messages.success(request, _("Saved “%(rule)s”.") % {"rule": rule})
