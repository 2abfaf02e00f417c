"""Which outside agents a learned skill serves.

A skill repeats the constants of its source runs, such as an account number. People who may see every task get every
skill. An agent gets one only if its requester's own runs show the same, or if an admin imported the runs or shares it.
"""

import json
from collections import defaultdict
from collections.abc import Collection

from django.db.models import Q

from memory.models import Run, Skill


def serving(requester_id: int) -> Q:
    """A condition on skills. One with no key was not learned here."""
    own = Skill.requesters.through.objects.filter(account=requester_id).values("skill")
    return Q(key="") | Q(is_shared=True) | Q(pk__in=own)


def extend(skill: Skill, run_ids: Collection[int], *, is_new_text: bool) -> None:
    """After compiling, with the runs that it reproduces. A new text may hold new constants, so it starts afresh."""
    runs = Run.objects.filter(pk__in=run_ids)
    # A model may have put the words of any run that it was shown into its draft.
    if skill.origin == Skill.Origin.DRAFTED and len(set(runs.values_list("requester"))) > 1:
        runs = runs.none()
    if is_new_text:  # only then, or more imported runs would undo an admin's choice to stop sharing it
        skill.is_shared = _show_all(skill, list(runs.filter(task_id=None).values_list("content", flat=True)))
        skill.save(update_fields=["is_shared"])
        skill.requesters.clear()
    by_requester = defaultdict(list)
    for requester, content in runs.exclude(requester=None).values_list("requester", "content"):
        by_requester[requester].append(content)
    skill.requesters.add(*(pk for pk, contents in by_requester.items() if _show_all(skill, contents)))


def _show_all(skill: Skill, contents: Collection[str]) -> bool:
    """Runs that skipped a conditional write do not show its constants."""
    used = {step["tool"] for content in contents for step in json.loads(content)["steps"]}
    return bool(contents) and used.issuperset(skill.writes)
