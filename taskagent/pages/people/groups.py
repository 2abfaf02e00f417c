from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from taskagent.accounts.groups import delete_group, save_group
from taskagent.accounts.models import Account, Group
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.forms import posted
from taskagent.pages.refusals import shown_on, warned_of


class GroupForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100)
    members = forms.ModelMultipleChoiceField(
        Account.objects.people(), label=_("Members"), required=False, widget=forms.CheckboxSelectMultiple
    )


@for_admins
def edit(request: SignedIn, pk: int | None = None) -> HttpResponse:
    group = Group() if pk is None else get_object_or_404(Group, pk=pk)
    form = GroupForm(posted(request), initial={"name": group.name, "members": group.members.all() if pk else []})
    if form.is_valid():
        with shown_on(form):
            save_group(request.user, group, **form.cleaned_data)
            messages.success(request, _("Saved “%(group)s”.") % {"group": group})
            return redirect("people")
    return render(request, "people/group.html", {"form": form, "group": group})


@require_POST
@for_admins
def delete(request: SignedIn, pk: int) -> HttpResponse:
    group = get_object_or_404(Group, pk=pk)
    with warned_of(request):
        delete_group(request.user, group)
        messages.success(request, _("Deleted “%(group)s”.") % {"group": group})
        return redirect("people")
    return redirect("group", pk)
