from django.db import models
from django.utils.translation import gettext_lazy as _

from approvals.fields import JSONText
from approvals.inverse import Inverse
from approvals.models.config import Configured
from approvals.values import fingerprint

MAX_LEAVES = 300


class DeclaredInverse(Configured):
    """An admin's word on which call undoes a call of an MCP server's or an outside agent's tool."""

    tool = models.CharField(_("tool"), max_length=200, unique=True)
    inverse_tool = models.CharField(_("undone by"), max_length=200)
    args = JSONText(default=dict, blank=True, help_text="Templates over the first call's `args` and `result`.")
    leaves = models.CharField(_("what it does not reverse"), max_length=MAX_LEAVES, blank=True)

    class Meta:
        ordering = ["tool"]

    def __str__(self) -> str:
        return self.tool

    @property
    def inverse(self) -> Inverse:
        return Inverse(self.inverse_tool, self.args, self.leaves)

    @property
    def stamp(self) -> str:
        """A hash of what it says, by which a form knows that someone else has saved meanwhile."""
        return fingerprint(self.tool, self.inverse.as_json())
