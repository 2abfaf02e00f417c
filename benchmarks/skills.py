"""Five kinds of task, repeated with and without skills. The model is scripted.

Usage: python -m benchmarks.skills [--repeats N] [--slow-repeats N]

Every delay is really slept. Without skills that takes long at 1 s a call, so there it runs fewer repeats.
"""

import argparse
from statistics import mean
from typing import Any

from benchmarks.errands import KINDS
from benchmarks.scratch import measure

Rows = list[dict[str, Any]]


def total(rows: Rows, column: str) -> float:
    return float(sum(row[column] for row in rows))


def report(title: str, rows: Rows) -> None:
    print(
        f"{title}: {len(rows)} tasks, {total(rows, 'calls'):,.0f} model calls, {total(rows, 'tokens'):,.0f} prompt "
        f"tokens, {total(rows, 'seconds'):.1f} s of work, {total(rows, 'learning'):.1f} s of learning, "
        f"{sum(bool(row['wrong']) for row in rows)} with a wrong call",
        flush=True,
    )


def compare(without: Rows, learned: Rows) -> None:
    busy = [
        mean(row["processor"] for row in rows) for rows in (without, [r for r in learned if not r["calls"]] or learned)
    ]
    print(f"  Processor time a task: {busy[0] * 1000:.0f} ms by the model, {busy[1] * 1000:.0f} ms by a skill")
    for kind in [*(kind.__name__ for kind in KINDS), ""]:
        before = [row["seconds"] for row in without if kind in ("", row["kind"])]
        after = [row["seconds"] for row in learned if kind in ("", row["kind"]) and not row["calls"]]
        times = f"{mean(after) * 1000:.0f} ms, {mean(before) / mean(after):.1f} times as fast" if after else "none"
        print(f"  {kind or 'all':9} model: {mean(before) * 1000:5.0f} ms a task; {len(after)} by a skill: {times}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20, help="of each kind; the default makes 100 tasks")
    parser.add_argument("--slow-repeats", type=int, default=2, help="of each kind, without skills at 1 s a call")
    options = parser.parse_args()
    for delay, repeats_without in ((0, options.repeats), (1, options.slow_repeats)):
        without = measure("benchmarks.errand_agent", "repeat", repeats_without, delay, False)
        report(f"{delay} s a call, without skills", without)
        learned = measure("benchmarks.errand_agent", "repeat", options.repeats, delay, True)
        report(f"{delay} s a call, with skills", learned)
        compare(without, learned)
        for count in sorted({min(100, len(without)), len(without)}) if len(without) == len(learned) else ():
            saved = 1 - total(learned[:count], "tokens") / total(without[:count], "tokens")
            print(f"  Over the first {count} tasks, learning included: {saved:.1%} fewer prompt tokens")


if __name__ == "__main__":
    main()
