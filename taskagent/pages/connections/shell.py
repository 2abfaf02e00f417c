from django import forms
from django.utils.translation import gettext_lazy as _

from taskagent.pages.connections.form import ConnectionForm
from taskagent.tools.connections.shell import SECONDS
from taskagent.tools.models import Connection


class ShellForm(ConnectionForm):
    kind = Connection.Kind.SHELL
    title = _("Shell")
    lead = _("Agents' commands see the task's files, the workspace and the system's programs, and have no network.")
    layout = ["seconds"]

    seconds = forms.IntegerField(
        label=_("Seconds that a command may run"), min_value=1, max_value=3600, initial=int(SECONDS)
    )
