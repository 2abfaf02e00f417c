"""How freely each slot of a trigger may vary."""

import re
from collections.abc import Iterator

from memory.compiler.lexicon import Lexicon
from memory.compiler.mentions import Mention
from memory.compiler.refining import Refined
from memory.compiler.terms import Term, constant
from memory.skills.parameters import Parameter

MANY = 5
IDENTIFIER_CASES = (constant("snake"), constant("kebab"))
INTRODUCING = re.compile(
    r"(?:\b(?:to|for|from|with|of|about|called|named|titled)\s+|[^\x00-\x7f]\s*|:\s*)$", re.IGNORECASE
)


def parameter_for(mention: Mention, refined: Refined, lexicon: Lexicon) -> Parameter:
    """A slot is held to the words seen in it, where another word might ask for other steps."""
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
    """The arguments of writes that take it with no look-up in between, which would catch a stray word."""
    for line in refined.program.writes:
        for path, hole in line.holes.items():
            if path and hole[0].term.names == {mention.name}:
                yield line.tool, path[-1], hole[0].term
