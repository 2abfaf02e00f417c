"""What each measurement gives back."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple


class Figure(NamedTuple):
    work: str
    measured: str
    is_met: bool


def p95(seconds: Sequence[float]) -> float:
    """In milliseconds, by nearest rank."""
    return sorted(seconds)[math.ceil(len(seconds) * 0.95) - 1] * 1000


def latency(work: str, seconds: Sequence[float], aim_ms: float, remark: str = "") -> Figure:
    return Figure(
        work, f"median {median(seconds) * 1000:.0f} ms, p95 {p95(seconds):.0f}{remark}", p95(seconds) < aim_ms
    )
