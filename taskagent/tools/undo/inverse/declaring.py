"""What admins do to their declarations of inverse calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from approvals import audit
from approvals.arguments import conform, resolve
from approvals.errors import Conflict
from approvals.models import DeclaredInverse
from bounded.schemas import Schema
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_admin
from taskagent.tools.undo.inverse.templates import ARGS, Path, dotted, is_constant, places_read, require_sound


@dataclass(frozen=True)
class Schemas:
    """What is known of the two tools. A schema that is None checks nothing."""

    args: Schema | None = None
    result: Schema | None = None
    inverse: Schema | None = None


def declare(declared: DeclaredInverse, schemas: Schemas, *, replaces: str, by: Account) -> None:
    """`replaces` is the stamp of the declaration that its author saw, or "" if they saw none."""
    require_admin(by)
    require_fitting(declared, schemas)
    try:
        with transaction.atomic():
            stored = _locked(declared.tool, replaces)
            declared.pk = stored.pk if stored else None
            declared.save()
            _audit_set(declared, by)
    except IntegrityError:
        raise _changed_meanwhile() from None


@transaction.atomic
def withdraw(tool: str, *, replaces: str, by: Account) -> None:
    require_admin(by)
    if stored := _locked(tool, replaces):
        stored.delete()
        audit.append(by, "inverse.removed", tool)


def move_declarations(old: str, new: str) -> tuple[list[str], list[DeclaredInverse]]:
    """Follows a server's rename, from one prefix to another. Its caller passes what it returns to `audit_move`.

    What was declared under the new name was meant for some other server, and goes.
    """
    every = list(DeclaredInverse.objects.select_for_update())
    moved, stale = ([one for one in every if one.tool.startswith(start)] for start in (old, new))
    removed = [one.tool for one in (*stale, *moved)]
    for one in stale:
        one.delete()
    for one in moved:
        one.tool = new + one.tool.removeprefix(old)
        if one.inverse_tool.startswith(old):
            one.inverse_tool = new + one.inverse_tool.removeprefix(old)
        one.save()
    return removed, moved


def audit_move(removed: list[str], moved: list[DeclaredInverse], by: Account) -> None:
    for tool in removed:
        audit.append(by, "inverse.removed", tool)
    for one in moved:
        _audit_set(one, by)


def require_fitting(declared: DeclaredInverse, schemas: Schemas) -> None:
    """Checks the declaration's names and constants against the tools' schemas."""
    declared.clean_fields()
    require_sound(declared.inverse)
    for template in declared.args.values():
        for path in places_read(template):
            _require_place(declared.tool, path, schemas.args if path[0] == ARGS else schemas.result)
    if schemas.inverse is not None:
        _require_arguments(declared.inverse_tool, declared.args, schemas.inverse)


def _require_place(tool: str, path: Path, root: Schema | None) -> None:
    schema = root or {}
    for step in path[1:]:
        schema = resolve(schema, root or {})
        if (fields := _fields_of(schema)) is not None and str(step) not in fields:
            words = (
                _("%(tool)s has no argument “%(place)s”. There are: %(known)s.")
                if path[0] == ARGS
                else _("The result of %(tool)s has no “%(place)s”. There are: %(known)s.")
            )
            raise ValidationError(words % {"tool": tool, "place": dotted(path[1:]), "known": ", ".join(fields) or "–"})
        schema = fields[str(step)] if fields else schema.get("items", {})


def _fields_of(schema: Schema) -> Mapping[str, Any] | None:
    """An object's fields, if its schema lists them all."""
    is_open = schema.get("additionalProperties") or schema.get("patternProperties")
    return None if is_open or not isinstance(fields := schema.get("properties"), dict) else fields


def _require_arguments(tool: str, templates: Mapping[str, Any], schema: Schema) -> None:
    for name in templates:
        _require_place(tool, (ARGS, name), schema)
    if missing := [name for name in schema.get("required", ()) if name not in templates]:
        raise ValidationError(_("%(tool)s needs %(names)s.") % {"tool": tool, "names": ", ".join(missing)})
    constants = {name: one for name, one in templates.items() if is_constant(one)}
    conform(constants, {name: schema[name] for name in ("properties", "$defs", "definitions") if name in schema})


def _locked(tool: str, stamp: str) -> DeclaredInverse | None:
    stored = DeclaredInverse.objects.select_for_update().filter(tool=tool).first()
    if (stored.stamp if stored else "") != stamp:
        raise _changed_meanwhile()
    return stored


def _changed_meanwhile() -> Conflict:
    return Conflict(_("Someone else changed this tool’s undo while you had it open, so nothing was saved."))


def _audit_set(declared: DeclaredInverse, by: Account) -> None:
    details = {"inverse": declared.inverse_tool, "args": declared.args, "leaves": declared.leaves}
    audit.append(by, "inverse.set", declared.tool, **details)
