"""A list argument with one item, which the goal described, takes as many as a goal describes."""

from dataclasses import replace

from memory.compiler.guesses import Guess, Rank, best
from memory.compiler.mentions import Mention
from memory.compiler.program import ROWS, Line, Program
from memory.compiler.scene import INDEX
from memory.compiler.terms import Term, each
from memory.skills.parameters import Parameter


def over_lists(program: Program) -> Program:
    """The program as it was, unless the words for that item stand together and nothing else needs them."""
    guesses = [guess for line in program.writes for hole in line.holes.values() for guess in best(hole)]
    in_lists = {
        name for guess in guesses if _is_single(guess) and guess.rank == Rank.STATED for name in guess.term.names
    }
    fields = [mention for mention in program.mentions if mention.name in in_lists]
    entries = _as_list(fields, program) if fields and not any(ROWS in line.holes for line in program.lines) else None
    if entries is None:
        return program
    names = {field.name for field in fields}
    looped = {line.id for line in program.lines if line.is_read and line.names & names}
    looped |= {line.id for line in program.lines if line.is_read and line.names & looped}
    if any(guess.term.names & (names | looped) for guess in guesses if not _is_single(guess)):
        return program
    entry = entries.term[INDEX]
    places = {
        field.term: entry[key] if len(fields) > 1 else entry
        for field, key in zip(fields, entries.parameter.fields, strict=True)
    }
    places |= {Term("name", step)["result"]: Term("name", step)["result"][INDEX] for step in looped}
    others = [mention for mention in program.mentions if mention.end <= entries.start or entries.end <= mention.start]
    lines = [_lifted(line, entries.term, places, line.id in looped) for line in program.lines]
    answer = [guess for guess in program.answer if not guess.term.names & (names | looped)]
    return replace(program, mentions=sorted([*others, entries], key=lambda one: one.start), lines=lines, answer=answer)


def _is_single(guess: Guess) -> bool:
    return guess.term.kind == "list" and len(guess.term.parts) == 1


def _as_list(fields: list[Mention], program: Program) -> Mention | None:
    start, end = fields[0].start, fields[-1].end
    if any(start < mention.start < end and mention not in fields for mention in program.mentions):
        return None
    item, parameters = "", {}
    for position, field in enumerate(fields):
        key = "_".join(filter(str.isidentifier, [field.hint])) or field.parameter.type
        key += str(position + 1) * (key in parameters)
        words = program.request[field.start : field.end]
        is_name = field.parameter.type in ("text", "label") and not field.parameter.choices and words[0].isupper()
        parameters[key] = Parameter(type="name") if is_name else field.parameter
        item += (program.request[fields[position - 1].end : field.start] if position else "") + f"{{{key}}}"
    try:
        entries = Mention(start, end, Parameter(type="list", item=item, fields=parameters), "items")
        return entries if len(entries.value(program.request, program.seed)) == 1 else None
    except ValueError:
        return None


def _lifted(line: Line, entries: Term, places: dict[Term, Term], is_looped: bool) -> Line:
    def lift(guess: Guess) -> Guess | None:
        term = guess.term.rewritten(lambda one: places.get(one, one))
        if term == guess.term or is_looped:
            return replace(guess, term=term)
        if not _is_single(guess):
            return None
        return replace(guess, term=entries if term.parts[0] == entries[INDEX] else each(entries, term.parts[0]))

    holes = {path: [lifted for guess in hole if (lifted := lift(guess))] for path, hole in line.holes.items()}
    return replace(line, holes={ROWS: [Guess(entries, Rank.STATED)]} | holes if is_looped else holes)
