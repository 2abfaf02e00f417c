"""The days on which a skill may run."""

import re
from contextlib import suppress
from datetime import date

from pydantic import BaseModel, ConfigDict, Field

LEAP_YEAR = 2000


class Period(BaseModel):
    """Both ends count. Ends without a year come back each year, and may span the new year."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    start: str = Field(default="", alias="from")
    until: str = ""

    @property
    def is_yearly(self) -> bool:
        return _has_no_year(self.start or self.until)

    def includes(self, day: date) -> bool:
        written = f"{day:%m-%d}" if self.is_yearly else day.isoformat()
        has_begun, has_ended = self.start <= written, bool(self.until) and self.until < written
        if self.until and self.until < self.start:
            return has_begun or not has_ended
        return has_begun and not has_ended

    def check(self) -> None:
        """Raises ValueError for a period that cannot be meant."""
        ends = [end for end in (self.start, self.until) if end]
        for end in ends:
            day_of(end)
        if len(set(map(_has_no_year, ends))) > 1:
            raise ValueError("give a year to both ends or to neither.")
        if not self.is_yearly and ends != sorted(ends):
            raise ValueError("it ends before it begins.")


def day_of(end: str) -> date:
    if re.fullmatch(r"([0-9]{4}-)?[0-9]{2}-[0-9]{2}", end):
        with suppress(ValueError):
            return date.fromisoformat(f"{LEAP_YEAR}-{end}" if _has_no_year(end) else end)
    raise ValueError(f"{end[:50]} is not a day. Write 2031-06-01, or 06-01 for every year.")


def _has_no_year(end: str) -> bool:
    return end.count("-") == 1
