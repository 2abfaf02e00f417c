from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.refusals import shown_on
from taskagent.pages.tasks.brief_form import BriefForm
from taskagent.tasks.models import Template
from taskagent.tasks.templates import delete_template, require_keeper, save_template


class TemplateForm(BriefForm):
    name = forms.CharField(label=_("Name"), max_length=100)


@for_operators
def templates(request: SignedIn) -> HttpResponse:
    return render(request, "templates/templates.html", {"templates": Template.objects.select_related("requester")})


@for_operators
def edit(request: SignedIn, pk: int | None = None) -> HttpResponse:
    template = get_object_or_404(Template, pk=pk) if pk else Template(requester=request.user)
    require_keeper(template, request.user)
    form = TemplateForm(request, template if pk else None, name=template.name)
    if form.is_valid():
        with shown_on(form):
            save_template(template, request.user, form.cleaned_data["name"], **form.brief())
            return redirect("templates")
    return render(request, "templates/edit.html", {"form": form, "pk": pk})


@require_POST
@for_operators
def delete(request: SignedIn, pk: int) -> HttpResponse:
    delete_template(get_object_or_404(Template, pk=pk), request.user)
    return redirect("templates")
