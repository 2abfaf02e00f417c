from django import forms
from django.utils.translation import gettext_lazy as _

from taskagent.pages.connections.fields import Host, Port, Secret, Text
from taskagent.pages.connections.form import ConnectionForm, name_field
from taskagent.tools.models import Connection


class DatabaseForm(ConnectionForm):
    kind = Connection.Kind.SQL
    lead = _("Agents query it with the sql tool. They can only read it, unless you allow changes.")

    name = name_field("sales", _("What agents call this database."))
    writable = forms.BooleanField(
        label=_("Allow changes"), required=False, help_text=_("Each change still has to pass the rules.")
    )


class SQLiteForm(DatabaseForm):
    title = _("SQLite database")
    fixed = {"engine": "sqlite"}
    layout = ["name", "path", "writable"]

    path = Text(
        label=_("File"),
        example="/srv/data/sales.sqlite3",
        help_text=_("A full path on the server, or a path inside the workspace."),
    )


class PostgreSQLForm(DatabaseForm):
    title = _("PostgreSQL database")
    fixed = {"engine": "postgresql"}
    layout = ["name", "host port", "database", "user credentials", "sslmode", "writable"]

    host = Host(label=_("Host"), example="db.example.com")
    port = Port(label=_("Port"), usual=5432)
    database = Text(label=_("Database"))
    user = Text(label=_("User"), help_text=_("Give it only the rights that agents need."))
    credentials = Secret("password", label=_("Password"), strip=False)
    sslmode = forms.ChoiceField(
        label=_("Encryption"),
        choices=[
            ("prefer", _("If the server offers it")),
            ("require", _("Required")),
            ("verify-full", _("Required, with a verified certificate")),
            ("disable", _("None")),
        ],
    )


class MySQLForm(PostgreSQLForm):
    title = _("MySQL database")
    fixed = {"engine": "mysql"}

    port = Port(label=_("Port"), usual=3306)
