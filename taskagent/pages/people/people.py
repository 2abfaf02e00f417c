from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db.models import Max, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy
from django.views.decorators.http import require_POST

from taskagent.accounts import invitations, standing
from taskagent.accounts.models import Account, Group, Link, Role
from taskagent.accounts.resets import make_reset_link
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.forms import posted
from taskagent.pages.people.forms import PersonForm, name_field
from taskagent.pages.refusals import shown_on, warned_of


class InvitationForm(PersonForm):
    name = name_field(pgettext_lazy("of a person", "Name"), gettext_lazy("What they sign in with, such as ann.lee."))


@for_admins
def people(request: SignedIn) -> HttpResponse:
    invitation = Q(links__purpose=Link.Purpose.INVITATION, links__expires_at__gt=timezone.now())
    everyone = Account.objects.people().annotate(invited_until=Max("links__expires_at", filter=invitation))
    context = {
        "people": everyone.order_by("-is_active", "name").prefetch_related("groups"),
        "groups": Group.objects.prefetch_related("members"),
        "agents": Account.objects.filter(role=Role.AGENT).order_by("-is_active", "name").prefetch_related("tokens"),
    }
    return render(request, "people/people.html", context)


@for_admins
def invite(request: SignedIn) -> HttpResponse:
    form = InvitationForm(posted(request))
    if form.is_valid():
        with shown_on(form):
            return _show_link(request, *invitations.invite(request.user, **form.cleaned_data))
    return render(request, "people/invite.html", {"form": form})


@for_admins
def person(request: SignedIn, pk: int) -> HttpResponse:
    account = get_object_or_404(Account, pk=pk)
    form = PersonForm(posted(request), initial={"email": account.email, "role": account.role})
    if form.is_valid():
        with shown_on(form):
            standing.edit_person(request.user, account, **form.cleaned_data)
            return _done(request, _("Saved %(name)s."), account)
    return render(request, "people/person.html", {"form": form, "person": account})


@require_POST
@for_admins
def change(request: SignedIn, pk: int) -> HttpResponse:
    with warned_of(request):
        return _apply(request, get_object_or_404(Account, pk=pk), request.POST.get("change", ""))
    return redirect("person", pk)


def _apply(request: SignedIn, account: Account, change: str) -> HttpResponse:
    match change:
        case "reset":
            return _show_link(request, account, make_reset_link(request.user, account))
        case "renew":
            return _show_link(request, account, invitations.renew_invitation(request.user, account))
        case "withdraw":
            invitations.withdraw_invitation(request.user, account)
            return _done(request, _("Withdrew the invitation of %(name)s."), account)
        case "deactivate":
            standing.deactivate(request.user, account)
            return _done(request, _("Deactivated %(name)s."), account)
        case "reactivate":
            standing.reactivate(request.user, account)
            return _done(request, _("Reactivated %(name)s."), account)
    raise BadRequest("The change must be reset, renew, withdraw, deactivate or reactivate.")


def _show_link(request: SignedIn, account: Account, url: str) -> HttpResponse:
    """No redirect, which would have to carry the link in a URL or the session."""
    return render(request, "people/link.html", {"person": account, "url": url, "link": account.links.latest("pk")})


def _done(request: SignedIn, message: str, account: Account) -> HttpResponse:
    messages.success(request, message % {"name": account})
    has_stepped_down = account == request.user and not account.is_admin
    return redirect("account" if has_stepped_down else "people")
