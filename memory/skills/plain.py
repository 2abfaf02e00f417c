"""A skill in plain words. All of it is text: whoever shows it escapes it."""

from collections.abc import Iterator
from dataclasses import dataclass

from memory.skills.definition import Definition, Guard, Step
from memory.skills.functions import text
from memory.skills.parameters import Parameter
from memory.skills.period import Period, day_of
from memory.skills.phrases import Phrases

KINDS = {
    "text": "text",
    "quoted": "text in quotes",
    "word": "one word",
    "label": "one word",
    "email": "an email address",
    "integer": "a whole number",
    "object": "a JSON object",
}


@dataclass(frozen=True)
class StepInWords:
    headline: str  # what it calls, when and how often
    why: str
    details: list[str]  # its guards and arguments, what it tolerates and what it keeps
    skill: str  # the skill that it calls, if any


@dataclass(frozen=True)
class Description:
    goals: list[str]  # empty for a skill that only others call
    asides: list[str]
    parameters: list[str]
    conditions: list[str]  # its period, the constraints that it heeds, and its guards
    steps: list[StepInWords]
    checks: list[str]
    result: str


def describe(skill: Definition) -> Description:
    say = Phrases({step.id: f"step {number}" for number, step in enumerate(skill.steps, 1)})
    parameters = [_parameter(name, parameter) for name, parameter in skill.parameters.items()]
    return Description(
        goals=list(skill.triggers),
        asides=list(skill.asides),
        parameters=parameters + [f"{{{name}}} comes from the skill that calls this one." for name in skill.inputs],
        conditions=list(_conditions(skill, say)),
        steps=[StepInWords(_headline(step, say), step.why, [*_details(step, say)], step.skill) for step in skill.steps],
        checks=[_guard(guard, say) for guard in skill.check],
        result=say.of(skill.result),
    )


def _parameter(name: str, parameter: Parameter) -> str:
    kind = KINDS.get(parameter.type, f"a {parameter.type}")
    if parameter.choices:
        kind = "one of " + ", ".join(_choice(choice, parameter) for choice in parameter.choices)
    elif parameter.item:
        kind += f" of “{parameter.item}”"
    default = "" if parameter.default is None else f" If not given, it is “{text(parameter.default)}”."
    return f"{{{name}}} is {kind}.{default}"


def _choice(choice: str, parameter: Parameter) -> str:
    others = [f"“{word}”" for word, meaning in parameter.synonyms.items() if meaning == choice]
    return f"“{choice}” (also said as {' or '.join(others)})" if others else f"“{choice}”"


def _conditions(skill: Definition, say: Phrases) -> Iterator[str]:
    if skill.valid.start or skill.valid.until:
        yield _period(skill.valid)
    if skill.constraints:
        yield f"The task has no hard constraints but these: {', '.join(f'“{one}”' for one in skill.constraints)}."
    yield from (_guard(guard, say) for guard in skill.guards)


def _period(period: Period) -> str:
    ends = {word: day_of(end) for word, end in (("from", period.start), ("until", period.until)) if end}
    days = (f"{word} {day.day} {day:%B}{'' if period.is_yearly else f' {day.year}'}" for word, day in ends.items())
    return f"It runs only {' '.join(days)}{', each year' if period.is_yearly else ''}."


def _guard(guard: Guard, say: Phrases) -> str:
    return f"{guard.why.rstrip('.')}: {say.of(guard.that)}."


def _headline(step: Step, say: Phrases) -> str:
    clauses = [f"call {step.tool}" if step.tool else f"follow the skill {step.skill}"]
    if step.for_each is not None:
        clauses.insert(0, f"for each {{{step.item}}} in {say.of(step.for_each)}")
    if step.when is not None:
        clauses.insert(0, f"if {say.of(step.when)}")
    sentence = ", ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _details(step: Step, say: Phrases) -> Iterator[str]:
    for guard in step.guards:
        yield f"Stop unless this holds. {_guard(guard, say)}"
    for name, template in step.args.items():
        yield f"{name}: {say.of(template)}{', as the preferences complete it' if name in step.preferred else ''}"
    for name in step.preferred:
        if name not in step.args:
            yield f"{name}: from the requester's preferences"
    if step.tolerate:
        yield f"Go on if it fails with “{step.tolerate}”."
    for name, template in step.keep.items():
        yield f"Keep as {{{name}}}: {say.of(template)}."
