from django import forms
from django.utils.translation import gettext_lazy as _

from taskagent.pages.connections.fields import Pairs, SecretPairs, Text, Url, Words
from taskagent.pages.connections.form import ConnectionForm, name_field
from taskagent.tools.mcp.server import CALL_SECONDS
from taskagent.tools.models import Connection


class McpForm(ConnectionForm):
    kind = Connection.Kind.MCP

    name = name_field("ledger", _("Its tools' names start with this, as in ledger__pay."))
    timeout = forms.IntegerField(
        label=_("Seconds to wait for a call"),
        min_value=1,
        max_value=86_400,
        required=False,
        widget=forms.NumberInput({"placeholder": CALL_SECONDS}),
    )
    disabledTools = Words(
        label=_("Tools to switch off"),
        example="get_payroll delete_*",
        required=False,
        help_text=_("Their own names, with spaces between. Agents neither see nor call them."),
    )
    disabled = forms.BooleanField(label=_("Switch it off for now"), required=False)


class McpCommandForm(McpForm):
    title = _("MCP server, by command")
    lead = _("It runs as taskagent's own user and can read taskagent's data, so add only a program that you trust.")
    layout = ["name", "command", "args", "env", "credentials", "cwd", "disabledTools", "timeout", "disabled"]

    command = Text(label=_("Program"), example="python")
    args = Words(
        label=_("Arguments"),
        example="/srv/ledger/server.py --verbose",
        required=False,
        help_text=_("Put quotes around one that has spaces."),
    )
    env = Pairs(label=_("Environment variables"), example="LEDGER_REGION=north", help_text=_("One on each line."))
    credentials = SecretPairs(
        label=_("Credentials"),
        example="LEDGER_TOKEN=…",
        help_text=_("More variables, stored encrypted. What you type replaces all the saved ones."),
    )
    cwd = Text(label=_("Working folder"), required=False)


class McpUrlForm(McpForm):
    title = _("MCP server, by URL")
    lead = _("A server that speaks streamable HTTP. Its tools pass the rules like any other.")
    layout = ["name", "url", "credentials", "disabledTools", "timeout", "disabled"]

    url = Url(label=_("Address"), example="https://tools.example.com/mcp")
    credentials = SecretPairs(
        label=_("Credentials"),
        example="Authorization: Bearer …",
        help_text=_("One header on each line. What you type replaces all the saved ones."),
    )
