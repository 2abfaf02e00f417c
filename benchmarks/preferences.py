"""How well preferences are learned from simulated people. The tasks, the gate and the learning are the product's own.

Each requester has two or three hidden preferences, corrects every call that misses one, and changes one halfway.
A fifth of tasks also get a one-off edit: another order number or weight, from so few that they recur, or an exception.

Usage: python benchmarks/preferences.py [SEED]
"""

import json
import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import django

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
SKILL = {
    "name": "dispatch",
    "description": "Dispatches an order.",
    "task_type": "dispatch",
    "triggers": ["Dispatch {order} weighing {weight}"],
    "example": "Dispatch A-100 weighing 10",
    "parameters": {"order": {"type": "text"}, "weight": {"type": "integer"}},
    "steps": [
        {
            "id": "parcel",
            "tool": "depot__dispatch",
            "why": "It is packed.",
            "args": {"order": "${{ order }}", "weight": "${{ weight }}", **DEFAULTS},
        }
    ],
    "result": "Dispatched.",
}


class Requester:
    def __init__(self, account: Any, chance: random.Random) -> None:
        self.account, self.chance = account, chance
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
    from django.conf import settings

    from memory.library import save_skill
    from taskagent.accounts.people import ensure_account

    server = {"command": sys.executable, "args": ["-I", "-S", str(Path(__file__).with_name("dispatch_server.py"))]}
    (settings.HOME / "mcp.json").write_text(json.dumps({"mcpServers": {"depot": server}}))
    save_skill(json.dumps(SKILL))
    chance, counts = random.Random(seed), Counter[str]()
    people = [Requester(ensure_account(f"requester{n}", "operator"), chance) for n in range(requesters)]
    for number in range(tasks):
        if number == tasks // 2:
            for person in people:
                person.change_mind()
        person = chance.choice(people)
        counts.update(_one_task(person))
        counts.update({f"{name} over time": count for name, count in _beliefs(person).items()})
    return sum(map(_beliefs, people), counts)


def _one_task(person: Requester) -> dict[str, int]:
    from taskagent.tasks.decide import decide
    from taskagent.tasks.learning.consolidate import consolidate
    from taskagent.tasks.learning.cursor import learn
    from taskagent.tasks.loop import work
    from taskagent.tasks.submit import submit

    order, weight = (person.chance.choice(values) for values in PARTICULARS.values())
    task = submit(person.account, f"Dispatch {order} weighing {weight}")
    work(task.pk)
    step = task.steps.pending().with_actions().get()
    proposed = step.action.revision.args
    wanted = proposed | {name: person.wants[name] for name in person.edits_for(proposed)}
    one_off = person.one_off(wanted)
    decide(step, person.account, approve=True, revision=1, args=wanted | one_off)
    work(task.pk)
    learn(task.pk)
    consolidate(task.type_id)
    return {
        "edits": len(person.edits_for(proposed)),
        "edits with no memory": len(person.edits_for(DEFAULTS)),
        "one-offs": len(one_off),
        "crossed": sum(given.exclude(owner=person.account).count() for given in (task.recalled, step.preferences)),
    }


def _beliefs(person: Requester) -> Counter[str]:
    from memory.changes import Change
    from memory.models import Evidence, Memory

    active = Memory.objects.filter(kind="preference", status="active", owner=person.account)
    true = sum(Change.from_json(memory.detail).is_in(person.wants) for memory in active)
    borrowed = Evidence.objects.filter(memory__in=active, author__isnull=False).exclude(author=person.account)
    return Counter(active=len(active), true=true, borrowed=borrowed.count())


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, list) else value


def report(seed: int, counts: Counter[str]) -> str:
    edits, baseline = counts["edits"], counts["edits with no memory"]
    return (
        f"Simulated, seed {seed}: {counts['true']} of {counts['active']} active preferences are true at the end, "
        f"and {counts['true over time'] / counts['active over time']:.1%} over the whole run. "
        f"{edits} edits for them against {baseline} with no memory, a fall of {1 - edits / baseline:.1%}. "
        f"{counts['one-offs']} one-off edits. {counts['crossed'] + counts['borrowed']} crossed requesters."
    )


def main() -> None:
    seed = int(sys.argv[1]) if sys.argv[1:] else 1
    with tempfile.TemporaryDirectory() as home:
        for name in ("DATABASE_URL", "REDIS_URL", "TASKAGENT_MODEL"):
            os.environ.pop(name, None)
        os.environ |= {"TASKAGENT_HOME": home, "DJANGO_SETTINGS_MODULE": "taskagent.settings"}
        django.setup()
        from taskagent.prepare import prepare

        prepare()
        print(report(seed, simulate(seed)))


if __name__ == "__main__":
    main()
