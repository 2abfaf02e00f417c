from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.connections.databases import MySQLForm, PostgreSQLForm, SQLiteForm
from taskagent.pages.connections.form import ConnectionForm
from taskagent.pages.connections.hosts import HostForm
from taskagent.pages.connections.mcp import McpCommandForm, McpUrlForm
from taskagent.pages.connections.shell import ShellForm
from taskagent.pages.connections.smtp import SmtpForm
from taskagent.pages.connections.tiers import TierForm
from taskagent.pages.forms import posted
from taskagent.tools.connections.editing import Credentials, remove_connection, save_connection, try_connection
from taskagent.tools.errors import ToolError
from taskagent.tools.models import Connection

FORMS: dict[str, type[ConnectionForm]] = {
    "model": TierForm,
    "postgresql": PostgreSQLForm,
    "mysql": MySQLForm,
    "sqlite": SQLiteForm,
    "smtp": SmtpForm,
    "http": HostForm,
    "mcp-command": McpCommandForm,
    "mcp-url": McpUrlForm,
    "shell": ShellForm,
}


@sensitive_post_parameters()
@for_admins
def add(request: SignedIn, variety: str) -> HttpResponse:
    return _form_page(request, variety, Connection(name=request.GET.get("name", "")))


@sensitive_post_parameters()
@for_admins
def edit(request: SignedIn, pk: int) -> HttpResponse:
    saved = get_object_or_404(Connection, pk=pk)
    return _form_page(request, _variety(saved), saved)


@require_POST
@for_admins
def test(request: SignedIn, pk: int) -> HttpResponse:
    try:
        outcome = _outcome(request, get_object_or_404(Connection, pk=pk), None)
    except ValidationError as error:
        outcome = {"problem": " ".join(error.messages)}
    return render(request, "connections/outcome.html", outcome)


@require_POST
@for_admins
def remove(request: SignedIn, pk: int) -> HttpResponse:
    connection = get_object_or_404(Connection, pk=pk)
    remove_connection(connection, by=request.user)
    messages.success(request, _("Removed “%(name)s”.") % {"name": connection})
    return redirect("connections")


def _form_page(request: SignedIn, variety: str, saved: Connection) -> HttpResponse:
    if variety not in FORMS:
        raise Http404
    form, outcome = FORMS[variety](posted(request), saved), {}
    if form.is_valid():
        try:
            if "test" not in request.POST:
                return _save(request, form)
            outcome = _outcome(request, form.connection(), form.credentials_typed())
        except ValidationError as error:
            form.refuse(error)
    return render(request, "connections/edit.html", {"form": form, **outcome})


def _save(request: SignedIn, form: ConnectionForm) -> HttpResponse:
    saved = save_connection(form.connection(), form.credentials_typed(), by=request.user)
    messages.success(request, _("Saved “%(name)s”.") % {"name": saved})
    url = reverse("connections")
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)


def _outcome(request: SignedIn, connection: Connection, credentials: Credentials) -> dict[str, str]:
    try:
        return {"found": try_connection(connection, credentials, by=request.user)}
    except ToolError as error:
        return {"problem": str(error)}


def _variety(connection: Connection) -> str:
    match connection.kind:
        case Connection.Kind.SQL:
            return str(connection.options.get("engine"))
        case Connection.Kind.MCP:
            return "mcp-url" if connection.options.get("url") else "mcp-command"
    return connection.kind
