"""How well preferences are learned from simulated people, by the product's own learning, filling and consolidation.

No task runs: this script stands in for the loop and the gate, and proposes calls as a skill with fixed defaults would.

Each requester has two or three hidden preferences, corrects every call that misses one, and changes one halfway.
A fifth of tasks also get a one-off edit: another order number or weight, from so few that they recur, or an exception.

Usage: python benchmarks/preferences.py [SEED ...]
"""

import os
import random
import sys
import tempfile
from collections import Counter
from typing import Any

import django
from django.db import transaction

TOOL = "dispatch"
ONE_OFF_SHARE = 0.2
SALES, MANAGER = "sales@example.com", "manager@example.com"
CHOICES: dict[str, list[Any]] = {  # the skill's own comes first
    "carrier": ["post", "courier", "freight", "pickup"],
    "packaging": ["box", "envelope", "pallet"],
    "labels": [1, 2, 3],
    "notify": [[SALES], [SALES, MANAGER], [MANAGER], []],
}
DEFAULTS = {name: values[0] for name, values in CHOICES.items()}
PARTICULARS: dict[str, list[Any]] = {"order": [f"A-{n}" for n in range(100, 105)], "weight": [10, 20, 30, 40, 50]}


class Requester:
    def __init__(self, account: Any, chance: random.Random) -> None:
        self.account, self.chance = account, chance
        self.runs: list[Any] = []
        self.cares_about = chance.sample(list(CHOICES), chance.randint(2, 3))
        self.wants = DEFAULTS | {name: chance.choice(CHOICES[name][1:]) for name in self.cares_about}

    def change_mind(self) -> None:
        self.wants |= self._another(self.chance.choice(self.cares_about), self.wants)

    def one_off(self, args: dict[str, Any]) -> dict[str, Any]:
        if self.chance.random() >= ONE_OFF_SHARE:
            return {}
        return self._another(self.chance.choice([*PARTICULARS, self.chance.choice(list(CHOICES))]), args)

    def edits_for(self, args: dict[str, Any]) -> list[str]:
        return [name for name, wanted in self.wants.items() if _plain(args[name]) != _plain(wanted)]

    def _another(self, name: str, args: dict[str, Any]) -> dict[str, Any]:
        return {name: self.chance.choice([value for value in (CHOICES | PARTICULARS)[name] if value != args[name]])}


def simulate(seed: int, tasks: int = 500, requesters: int = 10) -> Counter[str]:
    from memory.entries.consolidation import RECENT_TASKS, consolidate
    from taskagent.accounts.people import ensure_account

    chance, counts = random.Random(seed), Counter[str]()
    people = [Requester(ensure_account(f"requester{n}", "operator"), chance) for n in range(requesters)]
    runs = {person.account.pk: person.runs for person in people}
    for number in range(1, tasks + 1):
        person = chance.choice(people)
        counts.update(_one_task(person, number))
        counts.update({f"{name} over time": count for name, count in _beliefs(person).items()})
        if number % RECENT_TASKS == 0:
            consolidate(TOOL, lambda scope: runs[scope.owner_id][-RECENT_TASKS:])
        if number == tasks // 2:
            for person in people:
                person.change_mind()
    return sum(map(_beliefs, people), counts + Counter(crossed=sum(map(_borrowed, people))))


def _one_task(person: Requester, number: int) -> dict[str, int]:
    from memory.entries import preferences
    from memory.entries.consolidation import EndedTask
    from memory.entries.lifecycle import Citation
    from memory.entries.scope import Scope

    who, particulars = person.account.pk, {name: person.chance.choice(values) for name, values in PARTICULARS.items()}
    scope, goal = Scope(who, TOOL), "Dispatch {order} weighing {weight}".format(**particulars)
    # Nothing is held fixed, so a one-off that was wrongly learned would show in later calls.
    proposed, used = preferences.fill(preferences.in_force(scope), TOOL, DEFAULTS | particulars, fixed=())
    wanted = proposed | particulars | {name: person.wants[name] for name in person.edits_for(proposed)}
    one_off = person.one_off(wanted)
    approved = wanted | one_off
    preferences.learn_from_edit(scope, TOOL, proposed, approved, Citation(number, 1, who), goal)
    preferences.learn_from_approval(scope, TOOL, approved, Citation(number, 2, who), goal)
    person.runs.append(EndedTask(Citation(number, 3, None), goal, [(TOOL, approved)], {memory.key for memory in used}))
    return {
        "edits": len(person.edits_for(proposed)),
        "edits with no memory": len(person.edits_for(DEFAULTS)),
        "one-offs": len(one_off),
        "crossed": sum(memory.owner_id != who for memory in used),
    }


def _beliefs(person: Requester) -> Counter[str]:
    from memory.changes import Change
    from memory.models import Memory

    active = Memory.objects.filter(status="active", owner=person.account).values_list("detail", flat=True)
    true = sum(Change.from_json(detail).is_in(person.wants) for detail in active)
    return Counter(active=len(active), true=true)


def _borrowed(person: Requester) -> int:
    from memory.models import Evidence

    own_tasks = [run.citation.task_id for run in person.runs]
    return Evidence.objects.filter(memory__owner=person.account, task_id__gt=0).exclude(task_id__in=own_tasks).count()


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, list) else value


def report(seed: int, counts: Counter[str]) -> str:
    edits, baseline = counts["edits"], counts["edits with no memory"]
    return (
        f"Simulated, seed {seed}: {counts['true']} of {counts['active']} active preferences are true at the end, "
        f"and {counts['true over time'] / counts['active over time']:.1%} over the whole run. "
        f"{edits} edits for them against {baseline} with no memory, a fall of {1 - edits / baseline:.1%}. "
        f"{counts['one-offs']} one-off edits. {counts['crossed']} crossed requesters."
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        for name in ("DATABASE_URL", "REDIS_URL"):
            os.environ.pop(name, None)
        os.environ |= {"TASKAGENT_HOME": home, "DJANGO_SETTINGS_MODULE": "taskagent.settings"}
        django.setup()
        from taskagent.ops.prepare import prepare

        prepare()
        for seed in map(int, sys.argv[1:] or range(1, 6)):
            with transaction.atomic():
                print(report(seed, simulate(seed)), flush=True)
                transaction.set_rollback(True)


if __name__ == "__main__":
    main()
