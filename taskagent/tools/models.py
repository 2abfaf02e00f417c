from datetime import timedelta

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.fields import JSONText


class Blob(models.Model):
    """Immutable content, named by its hash."""

    RENEWED_EVERY = timedelta(days=1)  # at most, since SQLite writes the whole row anew

    sha256 = models.CharField(max_length=64, primary_key=True)
    content = models.BinaryField()
    renewed_at = models.DateTimeField(default=timezone.now, db_index=True, help_text="When it was last wanted.")

    def __str__(self) -> str:
        return self.sha256


class File(models.Model):
    """A file in a task's own folder. It lives in the database, so every worker and web process can reach it."""

    task = models.ForeignKey("tasks.Task", models.CASCADE, related_name="files")
    name = models.CharField(max_length=255)
    blob = models.ForeignKey(Blob, models.PROTECT, related_name="+")
    size = models.PositiveBigIntegerField()
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["task", "name"], name="file_named_once")]

    def __str__(self) -> str:
        return self.name


class FormerFile(models.Model):
    """What a task's file held until it was overwritten or deleted, for a task that goes on from an earlier step."""

    task = models.ForeignKey("tasks.Task", models.CASCADE, related_name="former_files")
    name = models.CharField(max_length=255)
    blob = models.ForeignKey(Blob, models.PROTECT, related_name="+")
    written_at = models.DateTimeField()
    replaced_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Connection(models.Model):
    """Something outside that an admin lets agents reach."""

    class Kind(models.TextChoices):
        SQL = "sql", _("Database")
        SMTP = "smtp", _("Mail server")
        MAILBOX = "mailbox", _("Demo mailbox")
        HTTP = "http", _("HTTP host")
        MCP = "mcp", _("MCP server")
        MODEL = "model", _("Model")
        SHELL = "shell", _("Shell")

    kind = models.CharField(max_length=7, choices=Kind)
    name = models.SlugField(_("name"), max_length=40)
    options = models.JSONField(default=dict)
    sealed = models.TextField(blank=True, help_text="The credentials, encrypted.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["kind", "name"]
        constraints = [models.UniqueConstraint(fields=["kind", "name"], name="connection_named_once")]

    def __str__(self) -> str:
        return self.name


class OAuthGrant(models.Model):
    """What an admin's sign-in lets taskagent do at an MCP server. Only a server of that name and URL gets it."""

    server = models.TextField(help_text="Its name.")
    address = models.CharField(max_length=64, help_text="A digest of its URL, which may hold a key.")
    host = models.TextField()
    sealed = models.TextField(help_text="The URL, the client and the tokens, encrypted.")
    connected_by = models.TextField()
    connected_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]  # of two for one server, the later is used

    def __str__(self) -> str:
        return self.server


class KnownServer(models.Model):
    """An MCP server that has been configured, now or once, so that it is recognised under another name."""

    name = models.TextField()
    address = models.CharField(max_length=64, help_text="A digest of how it is reached.")
    tools = JSONText(default=list, help_text="Their own names, as it last listed them.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["name", "address"], name="server_known_once")]

    def __str__(self) -> str:
        return self.name
