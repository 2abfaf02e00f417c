"""A skill's answer to any question: what its step does, and where each argument came from. It needs no model."""

from collections.abc import Iterator
from functools import partial

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from approvals.arguments import changes
from memory.skills import definition
from memory.skills.description import STEP, describe
from memory.skills.expressions import paths_in
from memory.skills.functions import text
from memory.skills.phrases import Phrases
from taskagent.tasks.models import Step

translate = partial(pgettext, "skill")


def explanation(step: Step) -> str:
    """In the active language, a line for each fact."""
    assert step.skill, "Only a skill's step has an explanation."
    skill = step.skill.definition
    at = next((at for at, one in enumerate(skill.steps) if one.id == step.label), None)
    if at is None:
        return step.action.reason or skill.description
    own, described = skill.steps[at], describe(skill, translate).steps
    opening = _("Step %(number)d of the skill %(name)s.") % {"number": at + 1, "name": skill.name}
    lines = [f"{opening} {described[at].headline} {own.why}", *_arguments(step, skill, own)]
    return "\n".join(" ".join(line.split()) for line in [*lines, *_what_it_reads(step, skill, own)])


def _arguments(step: Step, skill: definition.Definition, own: definition.Step) -> Iterator[str]:
    first, now = step.action.revisions.order_by("number")[0].args, step.action.revision.args
    edited = changes(first, now) if step.action.is_edited else {}
    preferences = [(one.change.path[0], one.text) for one in step.preferences.all() if one.change]
    for name, value in now.items():
        origins = []
        if name in own.args:
            words = _("It is %(value)s.") if paths_in(own.args[name]) else _("The skill always gives %(value)s.")
            origins.append(words % {"value": _phrases(skill).of(own.args[name])})
        origins += [_("A preference applies: %(text)s") % {"text": one} for path, one in preferences if path == name]
        if name in edited:
            origins.append(_("A person has since changed it."))
        if origins or value not in ("", [], None):
            explanation = " ".join(origins) or _("It is the tool’s default.")
            yield f"{name}: {explanation}"


def _what_it_reads(step: Step, skill: definition.Definition, own: definition.Step) -> Iterator[str]:
    """Says what the names in the step's arguments stand for."""
    read = paths_in([own.args, own.for_each])
    for name, template in reversed([kept for one in skill.steps for kept in one.keep.items()]):
        if name in read:
            read |= paths_in(template)
    parts = [given for name, given in step.task.skill_parts if name == skill.name]
    for name in (name for name in (*skill.parameters, *skill.inputs) if name in read):
        if stated := [f"“{text(given[name])}”" for given in parts if name in given]:
            yield _("{%(name)s} comes from the goal: %(values)s.") % {"name": name, "values": ", ".join(stated)}
        elif parts and name in skill.parameters:
            words = _("{%(name)s} is not in the goal, so it is “%(default)s”.")
            yield words % {"name": name, "default": text(skill.parameters[name].default)}
        else:
            yield translate("{0} comes from the skill that calls this one.").format(f"{{{name}}}")
    for at, described in enumerate(describe(skill, translate).steps):
        one = skill.steps[at]
        if one.id in read:
            yield _("Step %(number)d: %(does)s") % {"number": at + 1, "does": f"{described.headline} {one.why}"}
        for name in (name for name in one.keep if name in read):
            values = {"name": name, "value": _phrases(skill).of(one.keep[name])}
            yield _("{%(name)s} is %(value)s.") % values


def _phrases(skill: definition.Definition) -> Phrases:
    return Phrases({one.id: translate(STEP).format(at) for at, one in enumerate(skill.steps, 1)}, translate)
