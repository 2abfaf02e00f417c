"""Steps that several skills have alike are stored once, as a skill that each of them calls."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from memory.compiler.excerpts import Excerpt, templates_of, unused
from memory.skills.errors import ExpressionError
from memory.skills.expressions import names_in

MAX_STEPS = 12  # keeps the search linear; a longer sequence is shared in pieces

Document = dict[str, Any]


@dataclass(frozen=True)
class Use:
    """Where one skill has a sequence."""

    owner: str
    span: range
    steps: list[dict[str, Any]]
    inputs: dict[str, str]  # the sequence's names, by the owner's
    outputs: dict[str, str]


def share(documents: Mapping[str, Document]) -> dict[str, Document]:
    """Every document, rewritten where it shares steps, and the new skills that hold those steps."""
    shared: dict[str, Document] = {}
    moved: dict[str, list[tuple[Use, Document]]] = defaultdict(list)
    for digest, uses in _chosen(_sequences(documents)):
        skill = _skill(digest, uses[0])
        shared[skill["name"]] = skill
        for use in uses:
            moved[use.owner].append((use, skill))
    return {name: _calling(one, moved[name]) if name in moved else one for name, one in documents.items()} | shared


def _sequences(documents: Mapping[str, Document]) -> dict[str, list[Use]]:
    found = defaultdict(list)
    for name, document in documents.items():
        steps = document["steps"]
        declared, step_ids, reach = _declared(document), {step["id"] for step in steps}, _reach(steps)
        for start in range(len(steps) - 1):
            for digest, use in _starting_at(start, name, steps, Excerpt(declared, step_ids)):
                if all(end in use.span for at in use.span for end in reach[at]):
                    found[digest].append(use)
    return found


def _starting_at(start: int, owner: str, steps: Sequence[Document], excerpt: Excerpt) -> Iterator[tuple[str, Use]]:
    digest = sha256()
    for end, step in enumerate(steps[start : start + MAX_STEPS], start + 1):
        if not excerpt.add(step) or not _is_readable(excerpt.steps[-1]):
            return
        digest.update(json.dumps(excerpt.steps[-1]).encode())
        if len(span := range(start, end)) > 1:
            yield digest.hexdigest(), Use(owner, span, excerpt.steps[:], {**excerpt.inputs}, {**excerpt.outputs})


def _reach(steps: Sequence[Document]) -> dict[int, set[int]]:
    """For each step, the first and last steps that it must stay with.

    Those are steps of its tool with the same expression for an argument. In two skills the expressions would count as
    different, and preferences would no longer reach that argument.
    """
    alike = defaultdict(list)
    for at, step in enumerate(steps):
        for name, template in step.get("args", {}).items():
            if names_in(template):
                alike[step.get("tool"), name, json.dumps(template, sort_keys=True)].append(at)
    reach: dict[int, set[int]] = defaultdict(set)
    for places in alike.values():
        for at in places:
            reach[at] |= {places[0], places[-1]}
    return reach


def _is_readable(step: Document) -> bool:
    """Longer names can take an expression past its limit."""
    try:
        names_in(templates_of(step))
    except ExpressionError:
        return False
    return True


def _chosen(sequences: Mapping[str, list[Use]]) -> Iterator[tuple[str, list[Use]]]:
    """Those that save the most steps come first, and no step is moved twice."""
    savings = {digest: (len({use.owner for use in uses}) - 1) * len(uses[0].span) for digest, uses in sequences.items()}
    taken: dict[str, set[int]] = defaultdict(set)
    for digest in sorted(filter(savings.get, savings), key=lambda digest: (-savings[digest], digest)):
        free = {use.owner: use for use in reversed(sequences[digest]) if taken[use.owner].isdisjoint(use.span)}
        if len(free) > 1:
            for use in free.values():
                taken[use.owner].update(use.span)
            yield digest, list(free.values())


def _skill(digest: str, use: Use) -> Document:
    tools = [step["tool"] for step in use.steps]
    words = re.findall(r"[a-z0-9]+", " ".join(dict.fromkeys(tools)).lower())
    return {
        "name": "-".join(filter(None, ["-".join(words)[:50].rstrip("-"), digest[:12]])),
        "description": f"Calls {', then '.join(tools)[:490]}.",
        **({"inputs": list(use.inputs.values())} if use.inputs else {}),
        "steps": use.steps,
        "result": "Done.",
    }


def _calling(document: Document, moved: list[tuple[Use, Document]]) -> Document:
    """The names that moved are kept again after the call, so the rest of the skill reads as before."""
    steps, taken = list(document["steps"]), _declared(document)
    for use, skill in sorted(moved, key=lambda one: -one[0].span.start):
        taken.add(step_id := unused("shared", taken))
        ending = [document.get("result"), *(one["that"] for one in document.get("check", []))]
        needed = names_in([*map(templates_of, steps[use.span.stop :]), *ending])
        args = {new: f"${{{{ {old} }}}}" for old, new in use.inputs.items()}
        keep = {old: f"${{{{ {step_id}.steps.{new} }}}}" for old, new in use.outputs.items() if old in needed}
        call = {"id": step_id, "skill": skill["name"], "why": skill["description"], "args": args, "keep": keep}
        steps[use.span.start : use.span.stop] = [{field: value for field, value in call.items() if value}]
    return document | {"steps": steps}


def _declared(document: Document) -> set[str]:
    of_steps = {name for step in document["steps"] for name in (step["id"], *step.get("keep", {}))}
    return {*document.get("parameters", {}), *document.get("inputs", []), *of_steps}
