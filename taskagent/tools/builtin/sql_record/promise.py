"""What a card may promise about undoing a SQL write, found by reading."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from approvals.analysis.tables import inverted
from approvals.phrases import say
from approvals.undoability import Undoability, except_for, not_at_all
from taskagent.tools.builtin.sql_preview import values
from taskagent.tools.builtin.sql_preview.code import Code, Unknowable, unquoted
from taskagent.tools.builtin.sql_preview.writes import QUERIES, VERBS, with_clause
from taskagent.tools.builtin.sql_record.recorder import Recorder, Unrecordable, not_understood

# These leave nothing that an undo could take back. A sequence never goes back.
PASSING = ("nextval", "setseed", "pg_advisory_", "pg_try_advisory_", "get_lock", "release_", "pg_prewarm")
SHOWING = ("show", "explain", "describe", "desc")


def promise_of(recorder: Recorder) -> Undoability:
    """Of all but the call's size."""
    try:
        gaps, is_recorded = _gaps_of_statements(recorder)
    except Unrecordable as reason:
        return not_at_all(reason.args[0])
    except Unknowable:
        return not_at_all(not_understood().args[0])
    gaps += _gaps_of_functions(recorder)
    if is_recorded:
        return except_for(gaps)
    return not_at_all(*dict.fromkeys(gaps or [say("It changes no rows by itself, so nothing is recorded.")]))


def changes_rows(code: Code) -> bool:
    _opening, definitions, main = with_clause(code)
    parts = [main, *(body for _head, body in definitions)]
    return any(part.word() in VERBS - {"drop"} or part.starts("drop", "table") for part in parts)


def _gaps_of_statements(recorder: Recorder) -> tuple[list[str], bool]:
    """And whether any of them is recorded."""
    codes = list(map(recorder.access.engine.code, recorder.statements))
    gaps, is_recorded = [gap for code in codes for gap in _admit(code, recorder.database.dialect)], False
    if reason := recorder.obstacle_to_call():
        raise Unrecordable(reason)
    for statement, code in zip(recorder.statements, codes, strict=True):
        try:
            if changes_rows(code):
                gaps += recorder.foresee(statement)
                is_recorded = True
        except Unrecordable as why:
            gaps.append(why.args[0])
    return gaps, is_recorded


def _admit(code: Code, dialect: str) -> Sequence[str]:
    """What a statement leaves beside changed rows. Raises if it may do anything, and so spoil the whole record."""
    main = with_clause(code)[2]
    if "set_config" in code.names or (main.word() in QUERIES and main.places("into")):
        raise not_understood()
    if changes_rows(code) or main.word() in QUERIES:
        return ()
    if code.word() in SHOWING and not values.nature(code.text, dialect).may_act:
        return ()
    is_new = code.starts("create", "table") or code[1:].without("unique").starts("index")
    if code.word() == "create" and is_new and code.names.isdisjoint({"partition", "inherits", "returning"}):
        return [say("A table or an index that it creates would stay.")]
    if code.word() in ("call", "do"):
        raise Unrecordable(say("What a procedure changes is not recorded."))
    words = code[: 2 if code.word() in ("create", "alter", "drop") else 1].text.upper()[:60]
    raise Unrecordable(say("{statement} is not recorded. Only changes to rows and DROP TABLE are.", statement=words))


def _gaps_of_functions(recorder: Recorder) -> Iterator[str]:
    tokens = (recorder.access.engine.code(statement).tokens for statement in recorder.statements)
    called = {unquoted(name) for one in tokens for name, after in pairwise(one) if after == "("}
    effects = inverted("sql", "functions_with_effects")
    built_in = {name for name in called if effects.get(name) in ("write", "delete") and not name.startswith(PASSING)}
    for name in sorted(built_in.union(recorder.functions_that_write(called) if called else ())):
        yield say("The function {name} may make other changes, which would stay.", name=name)
