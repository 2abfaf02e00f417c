"""A weekly window in a time zone, such as a maintenance slot."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@dataclass(frozen=True)
class Window:
    """One that ends before it starts runs past midnight, and its days are those on which it starts."""

    days: tuple[str, ...]
    start: time
    end: time
    zone: ZoneInfo

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        try:
            start, end = (time.fromisoformat(stored[name]).replace(tzinfo=None) for name in ("start", "end"))
            window = cls(tuple(sorted(set(stored["days"]), key=DAYS.index)), start, end, ZoneInfo(stored["zone"]))
        except (KeyError, TypeError, ValueError, OSError):
            window = None
        if window is None or not window.days or window.start == window.end:
            words = _("A window needs days (mon to sun), a start and a different end like 08:00, and a time zone.")
            raise ValidationError(words)
        return window

    def as_json(self) -> dict[str, Any]:
        start, end = (at.isoformat("seconds" if at.second else "minutes") for at in (self.start, self.end))
        return {"days": list(self.days), "start": start, "end": end, "zone": self.zone.key}

    def __str__(self) -> str:
        return f"{', '.join(map(str.title, self.days))} {self.start:%H:%M} to {self.end:%H:%M} {self.zone}"

    def closes_at(self, moment: datetime) -> datetime | None:
        """None unless the moment is inside it."""
        today = moment.astimezone(self.zone).date()
        for day in (today, today - timedelta(days=1)):
            last_day = day + timedelta(days=self.end < self.start)
            opens = datetime.combine(day, self.start, self.zone).astimezone(UTC)
            # Where the clocks go back, the later reading of the end is the safe one.
            closes = max(
                datetime.combine(last_day, self.end.replace(fold=fold), self.zone).astimezone(UTC) for fold in (0, 1)
            )
            if DAYS[day.weekday()] in self.days and opens <= moment < closes:
                return closes
        return None
