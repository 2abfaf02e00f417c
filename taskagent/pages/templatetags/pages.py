"""The filters and tags of `{% load pages %}`."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince
from django.utils.translation import gettext as _

from approvals import masking
from approvals.values import abridged, laid_out
from taskagent.accounts.models import Account
from taskagent.pages import descriptions, hidden_characters
from taskagent.pages.inbox.card import Ballot
from taskagent.pages.inbox.edits import edits_in_words
from taskagent.pages.inbox.take_back import offered_in
from taskagent.pages.inbox.undo import Undoing
from taskagent.pages.middleware import written_time
from taskagent.pages.navigation import Navigation
from taskagent.pages.presence import presence_of
from taskagent.tasks.engine import guards
from taskagent.tasks.engine.skills.trust import untrusted_behind
from taskagent.tasks.engine.undo.tally import tally
from taskagent.tasks.models import Purge, Step, Task
from taskagent.tools.config import Config

register = template.Library()
register.filter("masked", masking.masked)
register.filter("abridged", abridged)
register.filter("headline", descriptions.headline)
register.filter("gist", descriptions.gist)
register.filter("remark", descriptions.remark)
register.filter("edits_in_words", edits_in_words)
register.filter("tool_name", descriptions.tool_name)
register.filter("told", descriptions.told)
register.filter("told_rule", descriptions.told_rule)
register.filter("schedule_in_words", descriptions.describe_schedule)
register.filter("lets_resume", Navigation.lets_resume)
register.filter("untrusted_behind", untrusted_behind)
register.filter("presence", presence_of)
register.filter("offer_to", offered_in)
register.filter("undo_tally", tally)

UNDER_REVIEW = ("candidate", "probation", "unreviewed", "hint", "suspended")  # of memories and skills
TONES = {
    "good": ("succeeded", "active", "allow", "approved", "live", "accepted", "checked", "confirmed"),
    "active": ("queued", "running"),
    "pause": ("waiting", "pending", "unknown", "ask", "medium", *UNDER_REVIEW),
    "bad": ("failed", "deny", "high", "refused"),
}


@register.simple_tag
def told_apart(rows: Iterable[Any], *others: Any) -> dict[int, str]:
    """What differs among calls that look alike. Each row, and each of the others, has an `action`."""
    return descriptions.told_apart(row.action for row in (*rows, *others))


@register.simple_tag
def difference(action: Any, apart: dict[int, str]) -> str:
    """A row's line from `told_apart`, if it needs one."""
    text = (apart or {}).get(action.pk)
    return format_html('<span class="difference small">{}</span>', visible(text)) if text else ""


@register.filter
def tone(state: str) -> str:
    return next((name for name, states in TONES.items() if state in states), "neutral")


@register.simple_tag
def badge(state: str, label: str) -> SafeString:
    return format_html('<span class="badge tone-{}">{}</span>', tone(state), label)


@register.simple_tag
def icon(name: str, css: str = "") -> SafeString:
    return format_html('<svg class="icon {}" aria-hidden="true"><use href="#icon-{}"/></svg>', css, name)


@register.simple_tag
def when(moment: datetime, style: str = "ago") -> SafeString:
    """times.js rewrites it in one of its styles: ago, full, weekday or clock."""
    exact = moment.astimezone(UTC).isoformat()
    return format_html('<time datetime="{}" data-style="{}">{}</time>', exact, style, written_time(moment))


@register.filter
def ballot_for(step: Step, viewer: Account) -> Ballot:
    return Ballot(step, viewer)


@register.filter
def undoing(step: Step) -> Undoing:
    return Undoing(step)


@register.filter
def duration(span: timedelta) -> str:
    if span < timedelta(minutes=1):
        return _("%(seconds).1f s") % {"seconds": span.total_seconds()}
    now = datetime.now(UTC)
    return timesince(now - span, now)


@register.filter
def visible(value: Any) -> SafeString:
    """Text as it is and anything else as JSON, with no character hidden."""
    return hidden_characters.highlighted(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


@register.simple_tag(takes_context=True)
def traced(context: template.Context, value: Any, *path: str | int) -> SafeString:
    """As `visible`, for the argument at this path. On a card, each of its values leads to its source."""
    card = context.get("card")
    return card.provenance.marked(value, ".".join(map(str, path))) if card else visible(value)


@register.simple_tag(takes_context=True)
def traced_within(context: template.Context, text: str, *names: str) -> SafeString:
    """The same for a card's text that only quotes from these arguments."""
    marked: SafeString = context["card"].provenance.marked_within(text, *names)
    return marked


@register.filter
def indented(value: Any) -> str:
    return value if isinstance(value, str) else laid_out(value)


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """A dictionary's items. In a template, `.items` would find an entry of that name first."""
    return list(mapping.items())


@register.filter
def diff_lines(diff: str) -> list[tuple[str, str]]:
    """Each line after the two that name the file, with its class."""
    classes = {"+": "added", "-": "removed", "@": "place"}
    return [(classes.get(line[:1], ""), line) for line in diff.split("\n")[2:]]


@register.simple_tag
def purged_among(rows: Iterable[Any]) -> set[int]:
    """The rows' `task_id`s whose task has been purged. Memories and skills outlive the tasks that they cite."""
    cited = {row.task_id for row in rows} - {None}
    return cited.difference(Task.objects.filter(pk__in=cited).values_list("pk", flat=True))


@register.filter
def is_purged(task_id: int) -> bool:
    return not Task.objects.filter(pk=task_id).exists()


@register.simple_tag
def unpriced_tiers() -> list[str]:
    return guards.unpriced_tiers(Config.current())


@register.simple_tag
def purge_horizon() -> datetime | None:
    return Purge.current().horizon
