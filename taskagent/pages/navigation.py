"""The sidebar, for every page."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.core.cache import cache
from django.db.models import Exists
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from approvals.models import Action, Pause
from memory.entries import teaching
from memory.library import trust
from memory.models import Trust
from taskagent.accounts.models import Account
from taskagent.ops import lateness
from taskagent.pages.home import is_setting_up
from taskagent.tools.models import Connection

CHECKLIST_SECONDS = 60  # working it out takes several queries, and some installations never finish it


@dataclass(frozen=True)
class Section:
    name: str
    url: str
    label: str
    icon: str
    is_current: bool
    count: int | None


@dataclass
class Navigation:
    path: str
    is_admin: bool
    signed_in_at: str
    account_id: int = 0

    @cached_property
    def pending(self) -> int:
        return Action.objects.filter(status=Action.Status.PENDING).count()

    @cached_property
    def pause(self) -> Pause | None:
        return Pause.objects.select_related("by").first() if self._has["pause"] else None

    def lets_resume(self, person: Account) -> bool:
        return self.pause is not None and (person.is_admin or self.pause.by_id == person.pk)

    @cached_property
    def late(self) -> list[lateness.Late]:
        return [late for late in lateness.last_seen() if not (late.kind.is_held_by_pause and self.pause)]

    def sections(self) -> list[Section]:
        sections = [
            self._section("inbox", _("Inbox"), "inbox", self.pending),
            self._section("tasks", _("Tasks"), "tasks"),
            self._section("schedules", _("Schedules"), "clock"),
            self._section("memories", _("Memories"), "memory"),
            self._section("skills", _("Skills"), "skill", self.skills_to_trust),
            self._section("teams", _("Teams"), "team"),
            self._section("rules", _("Rules"), "rule"),
            self._section("insights", _("Insights"), "chart"),
            self._section("connect", _("Connect an agent"), "plug"),
        ]
        if self.is_admin and cache.get_or_set(f"setting-up:{self.signed_in_at}", is_setting_up, CHECKLIST_SECONDS):
            sections.insert(0, self._section("checklist", _("Get started"), "good"))
        if self._has["mailbox"]:
            sections.append(self._section("mailbox", _("Mailbox"), "mail"))
        settings = self._section("connections" if self.is_admin else "account", _("Settings"), "settings")
        return [*sections, replace(settings, is_current=self.path.startswith("/settings/"))]

    def settings(self) -> list[Section]:
        for_admins = (
            {
                "connections": _("Connections"),
                "agents": _("Agents"),
                "task-types": _("Task types"),
                "people": _("People"),
                "audit": _("Audit log"),
            }
            if self.is_admin
            else {}
        )
        for_all = {
            "tools": _("Tools"),
            "tokens": pgettext("API", "Tokens"),
            "notifications": _("Notifications"),
            "account": _("Your account"),
        }
        return [self._section(name, label) for name, label in (for_admins | for_all).items()]

    @cached_property
    def skills_to_trust(self) -> int:
        return trust.offered().count() if self.is_admin and self._has["offer"] else 0

    @property
    def has_new_preferences(self) -> bool:
        return bool(self._has["taught"])

    @cached_property
    def _has(self) -> Mapping[str, Any]:
        """Whether there is a mailbox, a pause, a skill to trust, or a preference that is new to the reader.

        It is one query, since every page pays for it. The account is only a row to select from.
        """
        mailboxes = Connection.objects.filter(kind=Connection.Kind.MAILBOX)
        offers = Trust.objects.exclude(offered_at=None)
        found = {"mailbox": Exists(mailboxes), "pause": Exists(Pause.objects.all()), "offer": Exists(offers)}
        found["taught"] = Exists(teaching.new_to(self.account_id))
        return Account.objects.values(**found).order_by()[0]

    def _section(self, name: str, label: str, icon: str = "", count: int | None = None) -> Section:
        url = reverse(name)
        return Section(name, url, label, icon, self.path.startswith(url), count)


def navigation(request: HttpRequest) -> dict[str, Navigation]:
    user = getattr(request, "user", None)
    is_admin, signed_in_at = getattr(user, "is_admin", False), getattr(user, "last_login", None)
    since = signed_in_at.isoformat() if signed_in_at else ""
    return {"navigation": Navigation(request.path, is_admin, since, getattr(user, "pk", None) or 0)}
