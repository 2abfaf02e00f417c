"""Takes a statement apart into the changes that it makes."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.code import Code, Unknowable, unquoted

T = TypeVar("T")
VERBS = {"insert", "replace", "update", "delete", "merge", "truncate", "drop"}
MODIFIERS = ("low_priority", "high_priority", "delayed", "quick")
QUERIES = ("select", "with", "values", "table", "(")
NOT_ALIASES = {
    *("", "(", "on", "using", "indexed", "not", "partition", "use", "force", "ignore", "for", "cascade", "restrict"),
    *("inner", "left", "right", "cross", "natural", "restart", "continue"),
}


@dataclass(frozen=True)
class Target:
    parts: tuple[str, ...]  # of its name, as written
    alias: str  # what the statement calls it
    source: str  # for a FROM clause

    @classmethod
    def of(cls, code: Code) -> "Target":
        name, rest = _name(code.without("only"))
        rest = rest.without("*", "as")
        return cls(name, name[-1] if rest.word() in NOT_ALIASES else rest[:1].text, code.text)

    @property
    def label(self) -> str:
        return ".".join(map(unquoted, self.parts))

    @property
    def name(self) -> str:
        return unquoted(self.parts[-1]).lower()


@dataclass(frozen=True)
class Write:
    """One change. The clauses that it lacks are empty."""

    verb: str
    target: Target
    code: Code
    common: str = ""  # the WITH clause that its queries need
    is_nested: bool = False
    on_error: str = ""  # "ignore" or "replace"
    assignments: Code = field(default_factory=Code)
    partners: Code = field(default_factory=Code)  # the tables after FROM or USING
    joined: Code = field(default_factory=Code)  # MySQL's list of tables, which includes the target
    where: Code = field(default_factory=Code)  # or a MERGE's ON
    limit: str = ""  # with its ORDER BY
    columns: Code = field(default_factory=Code)
    rows: Code = field(default_factory=Code)  # what is inserted
    conflict: Code = field(default_factory=Code)  # after ON CONFLICT
    cases: tuple[Code, ...] = ()  # each after a MERGE's WHEN

    @property
    def is_upsert(self) -> bool:
        return self.verb == "insert" and bool(self.on_error or self.conflict or self.assignments)

    @property
    def matching(self) -> str:
        """The clauses, from FROM on, that find the rows of the target. A join finds a row for each partner."""
        tables = self.joined.text or ", ".join(filter(None, [self.target.source, self.partners.text]))
        return f"FROM {tables} WHERE ({self.where or '1 = 1'}) {self.limit}"

    @property
    def matching_once(self) -> str:
        if not self.partners:
            return self.matching
        partner = f"SELECT 1 FROM {self.partners} WHERE {self.where or '1 = 1'}"
        return f"FROM {self.target.source} WHERE EXISTS ({partner}) {self.limit}"


def writes_in(code: Code, dialect: str) -> list[Write | Unknowable]:
    """Those within its WITH clause come first. A query has none."""
    found: list[Write | Unknowable] = []
    opening, definitions, main = with_clause(code)
    readable: dict[str, str] = {}
    unreadable: set[str] = set()  # what these give depends on rows that are yet to be written
    for head, body in [*definitions, (Code(), main)]:
        name, query = unquoted(head.word()), body.text
        is_readable = unreadable.isdisjoint(body.names)
        if body.word() not in QUERIES:
            common = f"{opening} {', '.join(readable.values())}" if readable else ""
            try:
                write = replace(_write(body, dialect), common=common, is_nested=bool(head))
                _require_readable(write, is_readable, set(readable))
                found.append(write)
                returned = body.cut("returning")[1]
                is_readable = (
                    write.verb == "delete" and bool(returned) and not (write.partners and "*" in returned.tokens)
                )
                query = f"SELECT {returned} {write.matching_once}"
            except Unknowable as reason:
                found.append(reason)
                is_readable = False
        if is_readable:
            readable[name] = f"{head} ({query})"
        else:
            unreadable.add(name)
    return found


def every_write(code: Code, dialect: str) -> list[Write]:
    """As `writes_in`, but with the WITH clause as it is written, and with one for each table that is emptied."""
    _opening, definitions, main = with_clause(code)
    if main.word() == "truncate" or main.starts("drop", "table"):
        return [Write(main.word(), target, main) for target in _emptied(main[1:])]
    common = code[: len(code) - len(main)].text
    changing = [(head, body) for head, body in [*definitions, (Code(), main)] if body.word() not in QUERIES]
    return [replace(_write(body, dialect), common=common, is_nested=bool(head)) for head, body in changing]


def tables_in(joined: Code) -> list[Target]:
    return [Target.of(one) for one in joined.split(",", "join", "straight_join") if one.word() not in ("", "(")]


def _require_readable(write: Write, is_readable: bool, common_names: set[str]) -> None:
    if not is_readable:
        raise Unknowable(say("There is no count, as it uses rows that another part of the statement writes."))
    if write.target.name in common_names:
        raise Unknowable(say("There is no count, as a WITH clause hides the table's name."))


def with_clause(code: Code) -> tuple[str, list[tuple[Code, Code]], Code]:
    """Its first words, each definition's head and body, and the statement that follows."""
    if code.word() != "with":
        return "", [], code
    rest, definitions = code[1:].without("recursive"), []
    while True:
        body, after = rest.cut("as")[1].without("not", "materialized").bracket()
        definitions.append((rest[: len(rest) - len(after) - len(body) - 2], body))
        if after.word() != ",":
            return "WITH RECURSIVE" if code.word(1) == "recursive" else "WITH", definitions, after
        rest = after[1:]


def _write(code: Code, dialect: str) -> Write:
    verb, rest = code.word(), code[1:].cut("returning")[0].without(*MODIFIERS)
    if verb not in VERBS or (verb == "drop" and rest.word() != "table"):
        raise Unknowable(say("There is no count for this kind of statement."))
    on_error = "replace" if verb == "replace" else ""
    if rest.word() == "or":
        on_error, rest = rest.word(1) if rest.word(1) in ("ignore", "replace") else "", rest[2:]
    elif rest.word() == "ignore" and dialect == "mysql":
        on_error, rest = "ignore", rest[1:]
    match verb:
        case "insert" | "replace":
            write = _insert(code, rest.without("into"))
        case "update" | "delete":
            write = _update_or_delete(code, rest, dialect)
        case "merge":
            write = _merge(code, rest.without("into"))
        case _:
            write = Write(verb, _only(_emptied(rest)), code)
    return replace(write, on_error=on_error)


def _emptied(rest: Code) -> list[Target]:
    """The tables that follow TRUNCATE or DROP."""
    listed = rest.without("table", "if", "exists").split(",")
    return [Target.of(one[: len(one) - len(_name(one.without("only"))[1])]) for one in listed]


def _insert(code: Code, rest: Code) -> Write:
    body = _name(rest)[1]
    body = body[2:] if body.word() == "as" else body
    target = Target.of(rest[: len(rest) - len(body)])
    columns, body = body.bracket() if body.word(1) not in QUERIES else (Code(), body)
    body = body[3:] if body.word() == "overriding" else body
    body, assignments = body.cut("on duplicate key update")
    body, conflict = body.cut("on conflict")
    return Write("insert", target, code, columns=columns, rows=body, conflict=conflict, assignments=assignments)


def _update_or_delete(code: Code, rest: Code, dialect: str) -> Write:
    end = min([*rest.places("order by"), *rest.places("limit"), len(rest)])
    limit = rest[end:].text
    if returned := code.cut("returning")[1]:  # SQLite has RETURNING before these
        limit = limit or returned[min([*returned.places("order by"), *returned.places("limit"), len(returned)]) :].text
    rest, where = rest[:end].cut("where")
    assignments = partners = named = Code()
    if code.word() == "update":
        tables, rest = rest.cut("set")
        assignments, partners = rest.cut("from")
    elif rest.word() == "from":
        tables, partners = rest[1:].cut("using")
        if dialect == "mysql" and partners:
            named, tables, partners = tables, partners, Code()
    else:
        named, tables = rest.cut("from")
    is_join = len(tables.split(",", "join", "straight_join")) > 1
    target = _target_among(tables, named, assignments) if is_join else Target.of(tables)
    write = Write(code.word(), target, code, assignments=assignments, partners=partners, where=where, limit=limit)
    return replace(write, joined=tables) if is_join else write


def _target_among(tables: Code, named: Code, assignments: Code) -> Target:
    """The table of a MySQL join that is changed. It is the first, if the statement does not say."""
    candidates = {unquoted(one.alias).lower(): one for one in tables_in(tables)}
    columns = [_name(one)[0] for one in assignments.split(",")]
    aliases = [_name(one)[0][-1] for one in named.split(",")]
    aliases += [parts[-2] for parts in columns if len(parts) > 1]
    aliases = aliases or list(candidates)[:1]
    if (alias := _only(list({unquoted(one).lower() for one in aliases}))) not in candidates:
        raise not_understood()
    return candidates[alias]


def _merge(code: Code, rest: Code) -> Write:
    table, rest = rest.cut("using")
    join, *cases = rest.split("when") or [Code()]
    if not (ons := join.places("on")):
        raise not_understood()
    partners, condition = join[: ons[-1]], join[ons[-1] + 1 :]
    return Write("merge", Target.of(table), code, partners=partners, where=condition, cases=tuple(cases))


def _name(code: Code) -> tuple[tuple[str, ...], Code]:
    """The parts of the dotted name with which it starts, and what follows."""
    if code.word() in ("", "("):
        raise not_understood()
    end = 1
    while code.word(end) == "." and code.word(end + 1) not in ("", "*"):
        end += 2
    return tuple(piece.lstrip(" ") for piece in code.pieces[:end:2]), code[end:]


def _only(tables: list[T]) -> T:
    if len(tables) != 1:
        raise several_tables()
    return tables[0]


def several_tables() -> Unknowable:
    return Unknowable(say("There is no count for a statement that changes several tables."))


def not_understood() -> Unknowable:
    return Unknowable(say("There is no count, as the statement could not be turned into a query."))
