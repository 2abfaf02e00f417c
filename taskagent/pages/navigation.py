"""The sidebar, for every page."""

from dataclasses import dataclass, replace
from functools import cached_property

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from approvals.models import Action
from taskagent.tools.models import Connection


@dataclass(frozen=True)
class Section:
    url: str
    label: str
    icon: str
    is_current: bool
    count: int


@dataclass
class Navigation:
    path: str
    is_admin: bool

    @cached_property
    def pending(self) -> int:
        return Action.objects.filter(status=Action.Status.PENDING).count()

    def sections(self) -> list[Section]:
        sections = [
            self._section("inbox", _("Inbox"), "inbox", self.pending),
            self._section("tasks", _("Tasks"), "tasks"),
            self._section("schedules", _("Schedules"), "clock"),
            self._section("memories", _("Memories"), "memory"),
            self._section("rules", _("Rules"), "rule"),
        ]
        if Connection.objects.filter(kind=Connection.Kind.MAILBOX).exists():
            sections.append(self._section("mailbox", _("Mailbox"), "mail"))
        settings = self._section("connections" if self.is_admin else "account", _("Settings"), "settings")
        return [*sections, replace(settings, is_current=self.path.startswith("/settings/"))]

    def settings(self) -> list[Section]:
        for_admins = {"connections": _("Connections"), "people": _("People")} if self.is_admin else {}
        for_all = {"tools": _("Tools"), "tokens": _("Tokens"), "account": _("Your account")}
        return [self._section(name, label) for name, label in (for_admins | for_all).items()]

    def _section(self, name: str, label: str, icon: str = "", count: int = 0) -> Section:
        url = reverse(name)
        return Section(url, label, icon, self.path.startswith(url), count)


def navigation(request: HttpRequest) -> dict[str, Navigation]:
    return {"navigation": Navigation(request.path, getattr(getattr(request, "user", None), "is_admin", False))}
