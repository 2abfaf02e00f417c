"""Writes a refined program out as a skill."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from typing import Any

from literals.json_values import nested, same
from memory.compiler.lexicon import Lexicon
from memory.compiler.mentions import Mention
from memory.compiler.program import ROWS, Line, Program
from memory.compiler.refining import Refined
from memory.compiler.terms import Term, Values, as_cel, as_template, best, call, constant, contenders, name
from memory.compiler.triggers import Wording
from memory.skills.definition import AS_RUNS_DID
from memory.skills.expressions import CEL_WORDS
from memory.skills.functions import FUNCTIONS, markdown_text
from memory.skills.parse import RESERVED
from memory.skills.triggers import SLOT, Parameter, joined

CEL_CALLS = {"duration", "has", "max", "min", "size", "timestamp"}
TAKEN = {*RESERVED, *FUNCTIONS, *CEL_WORDS, *CEL_CALLS, "item", "index"}
JOINING_WORDS = {"a", "an", "the", "about", "and", "as", "at", "by", "for", "from", "in", "of", "on", "to", "with"}
Names = Mapping[str, str]
MANY = 5
IDENTIFIER_CASES = (constant("snake"), constant("kebab"))
INTRODUCING = re.compile(
    r"(?:\b(?:to|for|from|with|of|about|called|named|titled)\s+|[^\x00-\x7f]\s*|:\s*)$", re.IGNORECASE
)
SIGNS = (
    (re.compile(r"ok|success", re.IGNORECASE), True),
    (re.compile(r"has_?more|has_?next(?:_?page)?|(?:is_?)?truncated|incomplete_?results", re.IGNORECASE), False),
    (re.compile(r"error|next(?:_?(?:cursor|page|page_?token|token))?", re.IGNORECASE), None),
)


def document_for(refined: Refined, wording: Wording, lexicon: Lexicon) -> dict[str, Any]:
    program, first = refined.program, refined.traces[0].run
    lines = [line for line in program.lines if line.id in program.needed()]
    names = _names(program, wording, lines)
    trigger = SLOT.sub(lambda slot: f"{{{names.get(slot[1], slot[1])}}}", joined(wording.pieces))
    trigger = " ".join((trigger[:1].upper() + trigger[1:]).split())
    parameters = {names[one.name]: _parameter_for(one, refined, lexicon) for one in wording.slots}
    runs = [trace.values for trace in refined.traces]
    expected = [[_expected(term, names) for term in _expectations(line, runs)] for line in lines]
    document = {
        "name": _skill_name(trigger, lines[-1].tool),
        "description": f"{trigger[:400]}.",
        "task_type": first.task_type,
        "triggers": [trigger],
        "asides": list(wording.asides),
        "example": first.goal,
        "constraints": sorted(set.intersection(*(set(trace.run.constraints) for trace in refined.traces))),
        "parameters": {
            key: one.model_dump(exclude_defaults=True) or {"type": "text"} for key, one in parameters.items()
        },
        "steps": [_step(line, before, names) for line, before in zip(lines, [[], *expected], strict=False)],
        "check": expected[-1],
        "result": _result(program, names),
    }
    return {field: value for field, value in document.items() if value}


def _skill_name(trigger: str, last_tool: str) -> str:
    """A name from the trigger's words, without those that lead up to a slot. If few are left, the tool's are added."""
    pieces = (re.findall("[a-z0-9]+", piece.lower()) for piece in SLOT.sub("\n", trigger).split("\n"))
    words = _without_loose_end([word for piece in pieces for word in _without_loose_end(piece)][:6])
    if len(words) < 2:
        words = list(dict.fromkeys([*words, *_identifier(_words(last_tool)).split("_")]))
    return "-".join(filter(None, words))


def _without_loose_end(words: list[str]) -> list[str]:
    return list(dropwhile(JOINING_WORDS.__contains__, reversed(words)))[::-1]


def _expected(term: Term, names: Names) -> dict[str, str]:
    return {"that": as_template(term, names), "why": f"Every accepted run had {as_cel(term, names)[:400]}."}


def _step(line: Line, expected: list[dict[str, str]], names: Names) -> dict[str, Any]:
    holes = {path: _agreed(contenders(hole), names) for path, hole in line.holes.items()}
    when = [call("!=", name(line.repairs)["error"], "")] if line.repairs else line.when
    doing = _words(line.tool)
    step = {
        "id": names[line.id],
        "tool": line.tool,
        "why": f"{doing[:1].upper()}{doing[1:]}{AS_RUNS_DID}{' after this failure' * bool(line.repairs)}.",
        "when": _agreed(when, names) if when else None,
        "for_each": holes.pop(ROWS, None),
        "guards": expected
        + [
            {"that": as_template(guard, names), "why": f"A run was refused without {as_cel(guard, names)[:400]}."}
            for guard in line.guards
        ],
        "tolerate": line.tolerate,
        "preferred": list(line.preferred),
        "args": nested(holes),
    }
    return {field: value for field, value in step.items() if value}


def _agreed(terms: Sequence[Term], names: Names) -> Any:
    templates = [as_template(term, names) for term in terms]
    return templates[0] if len(templates) == 1 else {"$agree": templates}


def _result(program: Program, names: Names) -> str:
    if len(answers := contenders(program.answer) if program.answer else []) == 1:
        return str(as_template(answers[0], names))
    if not program.writes:
        return str(as_template(best(program.answer)[0].term, names))
    return "\n".join(
        ["Done:", "", *(f"- {markdown_text(_words(one.tool))}{_count(one, names)}" for one in program.writes)]
    )


def _count(line: Line, names: Names) -> str:
    step = names[line.id]
    count = f": ${{{{ size({step}.result) }}}} in all" if ROWS in line.holes and not (line.when or line.repairs) else ""
    if line.tolerate:
        return f"${{{{ {step}.error == '' ? '' : ' (failed, and was put right)' }}}}"
    return f"${{{{ {step}.ran ? '' : ' (not needed)' }}}}" if line.when or line.repairs else count


def _names(program: Program, wording: Wording, lines: Sequence[Line]) -> dict[str, str]:
    wanted = {one.name: _purpose(one, program) for one in wording.slots}
    wanted |= {line.id: _words(line.tool) for line in lines}
    names: dict[str, str] = {}
    for key, words in wanted.items():
        stem = _identifier(words)
        stem = f"the_{stem}" if stem in TAKEN else stem
        names[key] = next(
            one for count in range(len(wanted)) if (one := stem + f"_{count + 1}" * bool(count)) not in names.values()
        )
    return names


def _purpose(mention: Mention, program: Program) -> str:
    """Names a parameter after the argument that takes it as it is, or else after its type."""
    takers = (
        path[-1]
        for line in program.lines
        for path, hole in line.holes.items()
        if path and hole and hole[0].term == mention.term
    )
    return mention.hint or next(takers, mention.parameter.type)


def _words(tool: str) -> str:
    return re.split(r"\.|__", tool)[-1].replace("_", " ").replace("-", " ").strip() or tool


def _identifier(words: str) -> str:
    return "_".join(re.findall("[a-z][a-z0-9]*", words.lower()))[:40] or "value"


def _parameter_for(mention: Mention, refined: Refined, lexicon: Lexicon) -> Parameter:
    """How freely a slot may vary. It is held to the words seen, where another word might ask for other steps."""
    parameter, program = mention.parameter, refined.program
    seen = [trace.parameters[mention.name] for trace in refined.traces]
    if parameter.type == "code" and mention.name not in program.needed() and len(set(seen)) == 1:
        return Parameter(choices=seen[:1])
    if parameter.type not in ("label", "text", "name") or parameter.choices:
        return parameter
    choices = sorted(set(seen))
    if mention.name not in program.needed():
        return Parameter(choices=choices)
    uses = list(_written_to(mention, refined))
    options = [option.replace("_", " ").lower() for tool, name, _ in uses for option in lexicon.options(tool, name)]
    is_value = INTRODUCING.search(program.request[: mention.start]) or not choices[0].islower()
    # Words that become an identifier, such as in_review, are more likely one of a few options than anything at all.
    is_spelt_out = any(one.parts[1] in IDENTIFIER_CASES for *_, term in uses for one in term.calls("cased"))
    repeats = len(choices) <= len(seen) / 3
    if uses and (repeats or (len(choices) == 1 and not is_value) or (is_spelt_out and len(choices) < MANY)):
        return Parameter(choices=sorted({*choices, *(one for one in options if choices[0].islower())}))
    return parameter


def _written_to(mention: Mention, refined: Refined) -> Iterator[tuple[str, str, Term]]:
    """The arguments of writes that get the mention straight from the goal, so that no look-up checks it first."""
    for line in refined.program.writes:
        for path, hole in line.holes.items():
            if path and hole[0].term.names == {mention.name}:
                yield line.tool, path[-1], hole[0].term


def _expectations(line: Line, runs: Sequence[Values]) -> list[Term]:
    """Guards from the signs that every run showed: that a call went well, and that a list is whole."""
    results = [run.named.get(line.id, {}).get("result") for run in runs]
    if ROWS in line.holes or line.when or line.tolerate or not all(isinstance(one, dict) for one in results):
        return []
    return [
        call("==", name(line.id)["result"][field], good)
        for field in results[0]
        for sign, good in SIGNS
        if sign.fullmatch(field) and all(field in one and same(one[field], good) for one in results)
    ]
