"""An inverse call's arguments: templates as in a skill, over the first call's `args` and `result`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.inverse import Inverse
from approvals.masking import concealed, named_secrets, placeholders_in
from approvals.phrases import say
from approvals.values import canonical, require_storable
from memory.skills.errors import ExpressionError
from memory.skills.expressions import CEL_WORDS, Scope, expressions_in, names_in
from taskagent.tools.builtin.ask_person import ASK_PERSON

ARGS, RESULT = "args", "result"
MAX_DECLARED = 10_000  # characters of JSON
MAX_EXPRESSIONS = 50
STEP = re.compile(r"""\.([A-Za-z_]\w*)|\[(\d{1,9})\]|\["([^"\\]*)"\]|\['([^'\\]*)'\]""", re.ASCII)
REFERENCE = re.compile(rf"\$\{{\{{ *({ARGS}|{RESULT})((?:{STEP.pattern})*) *\}}\}}", re.ASCII)
RESERVED = {*CEL_WORDS, "in", "true", "false", "null"}

Path = tuple[str | int, ...]  # it starts with ARGS or RESULT


class NoInverse(Exception):
    """The inverse call cannot be made out. The message, from `say`, says why and quotes no value."""


def reference_to(path: Path) -> str:
    """The template for the value at that place."""
    return "${{ " + str(path[0]) + "".join(map(_spelled, path[1:])) + " }}"


def path_of(template: Any) -> Path | None:
    """The place that a template names, if it does nothing else."""
    if not isinstance(template, str) or not (whole := REFERENCE.fullmatch(template)):
        return None
    steps = STEP.findall(whole[2])
    return whole[1], *(int(index) if index else name + "".join(quoted) for name, index, *quoted in steps)


def dotted(path: Sequence[str | int]) -> str:
    return ".".join(map(str, path))


def is_constant(template: Any) -> bool:
    return not any(expressions_in(template))


def needs_result(template: Any) -> bool:
    return RESULT in names_in(template)


def places_read(template: Any) -> Iterator[Path]:
    """Each place that the template names plainly."""
    for expression in expressions_in(template):
        if path := path_of("${{" + expression.written + "}}"):
            yield path


def require_sound(inverse: Inverse) -> None:
    """Refuses a declaration that no call could satisfy, or that would put a credential on cards."""
    require_storable(inverse.as_json(), "undo")
    if inverse.tool == ASK_PERSON.name:
        raise ValidationError(_("A question to a person undoes nothing."))
    if len(canonical(inverse.args)) > MAX_DECLARED:
        raise ValidationError(_("An inverse call’s arguments can have at most %d characters.") % MAX_DECLARED)
    if sum(_require_readable(name, template) for name, template in inverse.args.items()) > MAX_EXPRESSIONS:
        raise ValidationError(_("An inverse call can have at most %d expressions.") % MAX_EXPRESSIONS)
    written = [{name: one for name, one in inverse.args.items() if is_constant(one)}, inverse.leaves]
    in_templates = [one for one in inverse.args.values() if not is_constant(one) and not path_of(one)]
    if named_secrets(written) or concealed([written, in_templates])[1] or placeholders_in(inverse.args):
        raise ValidationError(_("The inverse call seems to hold a credential. Take it from the first call instead."))
    if inverse.undo:
        require_sound(inverse.undo)


def worked_out(templates: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, given `values` for ARGS and RESULT. An expression can be slow. Raises NoInverse."""
    scope = Scope(values)
    return {name: _value(name, template, scope) for name, template in templates.items()}


def _value(name: str, template: Any, scope: Scope) -> Any:
    if path := path_of(template):  # CEL would round a very long number, and copy the whole result
        return value_at(scope.values, path)
    try:
        return scope.render(template)
    except ExpressionError:
        raise NoInverse(say("The argument {name} of its inverse could not be worked out.", name=name)) from None


def value_at(value: Any, path: Path) -> Any:
    for step in path:
        if isinstance(value, dict) and str(step) in value:
            value = value[str(step)]
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        elif path[0] == ARGS:
            raise NoInverse(say("It has no argument {place}, which its inverse needs.", place=dotted(path[1:])))
        else:
            raise NoInverse(say("Its result has no {place}, which its inverse needs.", place=dotted(path[1:])))
    return value


def _require_readable(name: str, template: Any) -> int:
    """Returns the number of its expressions."""
    try:
        found, unknown = list(expressions_in(template)), names_in(template) - {ARGS, RESULT}
    except ExpressionError as error:
        raise ValidationError(f"{name}: {error}") from None
    if unknown:
        words = _("%(name)s: there is no “%(unknown)s”. An expression can name args and result.")
        raise ValidationError(words % {"name": name, "unknown": min(unknown)})
    return len(found)


def _spelled(step: str | int) -> str:
    if isinstance(step, str) and step.isascii() and step.isidentifier() and step not in RESERVED:
        return f".{step}"
    return f"[{json.dumps(step, ensure_ascii=False)}]"
