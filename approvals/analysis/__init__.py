"""Turns a call into facts. Nothing here runs a call or touches the database."""

from approvals.analysis.facts import Call, Facts, Flag, Kind

__all__ = ["Call", "Facts", "Flag", "Kind", "analyse"]


def analyse(call: Call) -> Facts:
    return Facts.of(Kind.READ if call.annotations.get("readOnlyHint") is True else Kind.UNKNOWN)
