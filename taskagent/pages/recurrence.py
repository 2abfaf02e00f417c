"""Cron expressions and weekly windows in the reader's language. They keep the time zone that they name."""

import re
from collections.abc import Iterable

from django.utils.translation import get_language, gettext_lazy, pgettext
from django.utils.translation import gettext as _

from memory.windows import DAYS, Window
from taskagent.tasks.models import Schedule

WEEKDAYS = gettext_lazy("Mon Tue Wed Thu Fri Sat Sun")


def of_window(window: Window) -> str:
    days, start, end = _days(map(DAYS.index, window.days)), f"{window.start:%H:%M}", f"{window.end:%H:%M}"
    return _("%(days)s %(start)s to %(end)s %(zone)s") % {"days": days, "start": start, "end": end, "zone": window.zone}


def of_schedule(schedule: Schedule) -> str:
    """cronsim explains any expression, but only in English. Other languages get the usual ones, and the rest as is."""
    return schedule.in_words if get_language() == "en" else _usual(*schedule.cron.lower().split()) or schedule.cron


def _usual(minute: str, hour: str, day: str, month: str, weekday: str) -> str:
    if (hour, day, month, weekday) == ("*",) * 4:
        return _within_the_hour(minute)
    if not (minute.isdecimal() and hour.isdecimal() and month == "*"):
        return ""
    time = f"{int(hour):02}:{int(minute):02}"
    if day == weekday == "*":
        return _("Every day at %(time)s") % {"time": time}
    if weekday == "*" and day.isdecimal():
        return _("On day %(day)d of every month at %(time)s") % {"day": int(day), "time": time}
    if day == "*" and (weekdays := _weekdays(weekday)):
        return _("Every %(days)s at %(time)s") % {"days": _days(weekdays), "time": time}
    return ""


def _within_the_hour(minute: str) -> str:
    if minute.isdecimal():
        return _("Every hour at minute %(minute)d") % {"minute": int(minute)}
    step = re.fullmatch(r"\*/(\d+)", minute)
    return _("Every %(count)d minutes") % {"count": int(step[1])} if step and 60 % int(step[1]) == 0 else ""


def _weekdays(field: str) -> list[int]:
    """Counted from Monday, and none unless the field has only days and ranges."""
    for number, name in enumerate(("sun", *DAYS[:6])):
        field = field.replace(name, str(number))
    if not re.fullmatch(r"\d(-\d)?(,\d(-\d)?)*", field):
        return []
    return sorted({(day - 1) % 7 for part in field.split(",") for day in range(int(part[0]), int(part[-1]) + 1)})


def _days(numbers: Iterable[int]) -> str:
    return pgettext("between the items of a list", ", ").join(WEEKDAYS.split()[number] for number in numbers)
