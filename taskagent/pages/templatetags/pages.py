import json
from datetime import UTC, datetime, timedelta
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince
from django.utils.translation import gettext as _

from approvals import masking
from taskagent.pages import recurrence, unseen, wording
from taskagent.pages.reader import written_time

register = template.Library()
register.filter("masked", masking.masked)
register.filter("headline", wording.headline)
register.filter("gist", wording.gist)
register.filter("remark", wording.remark)
register.filter("tool_name", wording.tool_name)
register.filter("told", wording.told)
register.filter("schedule_in_words", recurrence.of_schedule)

TONES = {
    "good": ("succeeded", "active", "allow", "approved", "live", "accepted", "checked", "confirmed"),
    "active": ("queued", "running"),
    "pause": (
        "waiting",
        "pending",
        "unknown",
        "candidate",
        "ask",
        "medium",
        "probation",
        "unreviewed",
        "hint",
        "suspended",
    ),
    "bad": ("failed", "deny", "high", "refused"),
}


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
def duration(span: timedelta) -> str:
    if span < timedelta(minutes=1):
        return _("%(seconds).1f s") % {"seconds": span.total_seconds()}
    now = datetime.now(UTC)
    return timesince(now - span, now)


@register.filter
def visible(value: Any) -> SafeString:
    """Text as it is and anything else as JSON, with no character hidden."""
    return unseen.highlighted(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


@register.filter
def indented(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """In a template, `.items` would find an entry of that name first."""
    return list(mapping.items())


@register.filter
def diff_lines(diff: str) -> list[tuple[str, str]]:
    """Each line after the two that name the file, with its class."""
    classes = {"+": "added", "-": "removed", "@": "place"}
    return [(classes.get(line[:1], ""), line) for line in diff.split("\n")[2:]]
