"""An approval is for the effect that was previewed. This says when a second look shows another."""

from collections.abc import Mapping
from typing import Any

GROWTH = 1.1  # a busy table never stands still, and its approval must be able to hold

Preview = Mapping[str, Any]


def drift(approved: Preview, now: Preview | None) -> str:
    """What has changed, or nothing."""
    now = now or {}
    if approved.get("kind") != "sql" or now.get("kind") != "sql":
        return "" if approved == now else "What it would change is no longer what was approved."
    before, after = approved["count"], now["count"]
    if before is not None and after is None:
        return f"It was approved for {before:,} rows, and now they cannot be counted."
    if after is not None and after > (before or 0) * GROWTH:
        was = "with no count" if before is None else f"for {before:,} rows"
        return f"It was approved {was}, and would now affect {after:,}."
    seen, found = approved["sample"]["rows"], now["sample"]["rows"]
    is_new = [row not in seen for row in found]
    if any(is_new) and (before == len(seen) or all(is_new)):
        return "It would now affect other rows than those that were shown."
    if after is not None and set(now["uncounted"]) - set(approved["uncounted"]):
        return "It now has further effects that cannot be counted."
    return ""
