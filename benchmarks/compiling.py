"""How long matching takes with 1,000 skills, and how compiling grows with the runs.

Usage: python -m benchmarks.compiling [--runs N ...]

Times are processor time, which other work on the machine hardly changes. SQLite runs in the same process.
"""

import argparse
import json
import random
import statistics
import time
from collections.abc import Iterator
from itertools import product
from typing import Any

from benchmarks import errands
from benchmarks.scratch import measure

SKILLS = 1000
ROUNDS = 300
VERBS = ["Renew", "Cancel", "Approve", "Archive", "Move", "Print", "Close", "Reopen", "Copy", "Flag"]
SORTS = ["overdue", "annual", "junior", "family", "weekend", "evening", "shared", "trial", "corporate", "honorary"]
THINGS = ["loan", "booking", "pass", "locker", "permit", "course", "plot", "ticket", "voucher", "membership"]
SKILL = """
name: skill-{number}
description: {words}.
triggers: ["{words} {{id}} for {{email}}"]
example: {words} A-1 for kim@example.com
parameters: {{id: {{type: word}}, email: {{type: email}}}}
steps:
  - {{id: done, tool: tool_{number}, why: As asked., args: {{id: "${{{{ id }}}}", email: "${{{{ email }}}}"}}}}
result: Done.
"""


def matching() -> dict[str, list[float]]:
    """Every word of a trigger is shared with 99 others, so that no word alone finds the skill."""
    from django.utils import timezone

    from memory import choosing, library

    wordings = [f"{verb} the {sort} {thing}" for verb, sort, thing in product(VERBS, SORTS, THINGS)][:SKILLS]
    for number, words in enumerate(wordings):
        library.save_skill(SKILL.format(number=number, words=words))

    def timed(goal: str, is_known: bool) -> float:
        began = time.process_time()
        plan = choosing.choose(choosing.Request(goal, [], timezone.now()))
        if (plan is not None) != is_known:
            raise SystemExit(f"The wrong answer for: {goal}")
        return time.process_time() - began

    goals = [
        f"{words} B-{at} for pat@example.com" for at, words in enumerate(random.Random(0).sample(wordings, ROUNDS))
    ]
    return {
        "the first goal, which builds the index": [timed(goals[0], True)],
        "a goal that a skill fits": [timed(goal, True) for goal in goals],
        "a goal that none fits": [timed(f"Do not {goal}", False) for goal in goals],
    }


def reported(count: int) -> Iterator[dict[str, Any]]:
    draw = random.Random(0)
    for number in range(count):
        errand = errands.KINDS[number % len(errands.KINDS)](draw)
        steps = [
            {"tool": tool, "args": args, "result": errands.result_of(tool, args), "read_only": tool in errands.READS}
            for tool, args in errand.calls
        ]
        yield {"goal": errand.goal, "accepted": True, "task": number, "steps": steps}


def compiling(count: int) -> tuple[float, float, int]:
    """Seconds for all the runs, then for one more, and the skills that came of them."""
    from memory.models import Skill
    from taskagent.curation.run_files import import_runs
    from taskagent.tasks.learning.compilation import compile_all

    *many, last = map(json.dumps, reported(count + 1))
    times = []
    for lines in (many, [last]):
        import_runs("\n".join(lines).encode())
        began = time.process_time()
        compile_all()
        times.append(time.process_time() - began)
    return times[0], times[1], Skill.objects.firing().count()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[100, 1000, 10_000])
    counts = parser.parse_args().runs
    for title, times in measure("benchmarks.compiling", "matching").items():
        median, slow = statistics.median(times), sorted(times)[int(len(times) * 0.95)]
        print(f"{SKILLS:,} skills, {title}: median {median * 1000:.1f} ms, 95th percentile {slow * 1000:.1f} ms")
    for count in counts:
        whole, one_more, skills = measure("benchmarks.compiling", "compiling", count)
        print(f"{count:,} runs: {whole:.2f} s for {skills} skills; one more run: {one_more:.2f} s", flush=True)


if __name__ == "__main__":
    main()
