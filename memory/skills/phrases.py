"""Puts a skill's templates into words. An expression of an unusual shape is shown as it was written.

The message catalogue takes the English in the tables here.
"""

import ast
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from memory.skills.expressions import TOKEN, Expression, Verbatim, parts, sole_expression
from memory.skills.functions import text

OPERATORS: dict[type[ast.AST], str] = {
    ast.And: "and",
    ast.Or: "or",
    ast.Add: "plus",
    ast.Sub: "minus",
    ast.Mult: "times",
    ast.Div: "divided by",
    ast.Eq: "is",
    ast.NotEq: "is not",
    ast.Lt: "is under",
    ast.LtE: "is at most",
    ast.Gt: "is over",
    ast.GtE: "is at least",
    ast.In: "is among",
}
# By name and number of arguments. What stands before the dot of a method is its first.
FUNCTIONS = {
    ("first", 1): "the first of {0}",
    ("last", 1): "the last of {0}",
    ("only", 1): "the only one of {0}",
    ("least", 2): "the one with the least {1} among {0}",
    ("greatest", 2): "the one with the greatest {1} among {0}",
    ("where", 4): "those of {0} whose {1} {2} {3}",
    ("pluck", 2): "the {1} of each of {0}",
    ("take", 2): "the first {1} of {0}",
    ("values", 1): "the values of {0}",
    ("indexes", 1): "the positions in {0}",
    ("complete", 2): "{0} (if fewer than {1})",
    ("merge", 2): "{0} changed by {1}",
    ("below", 2): "those of {0} that are under {1}",
    ("above", 2): "those of {0} that are over {1}",
    ("size", 1): "the size of {0}",
    ("sum", 1): "the sum of {0}",
    ("min", 1): "the least of {0}",
    ("max", 1): "the greatest of {0}",
    ("round", 1): "{0} rounded",
    ("round", 2): "{0} rounded to {1} places",
    ("number", 2): "{0} to {1} places",
    ("int", 1): "{0} as a whole number",
    ("times", 2): "{0} times {1}",
    ("percent", 2): "{0} as a percentage of {1}",
    ("change", 2): "the change from {1} to {0}",
    ("join", 2): "{0} joined by {1}",
    ("cased", 2): "{0} in {1} case",
    ("contains", 2): "{0} contains {1}",
    ("startsWith", 2): "{0} starts with {1}",
    ("endsWith", 2): "{0} ends with {1}",
    ("matches", 2): "{0} matches {1}",
    ("has", 1): "{0} is there",
    ("add_days", 2): "{1} days after {0}",
    ("add_minutes", 2): "{1} minutes after {0}",
    ("week_start", 1): "the Monday of the week of {0}",
    ("month_start", 1): "the first day of the month of {0}",
    ("month_start", 2): "the first day of the month {1} months after {0}",
    ("format_date", 2): "{0} written as {1}",
    ("clock", 1): "{0} on the 24-hour clock",
    ("daytime", 1): "{0} as a time of the working day",
    ("email_addresses", 1): "the email addresses in {0}",
    ("sql_text", 1): "{0} as an SQL value",
    ("sql_name", 1): "{0} as an SQL name",
    ("shell_word", 1): "{0} as one shell word",
}
BACKWARDS = {
    "add_days": "{1} days before {0}",
    "add_minutes": "{1} minutes before {0}",
    "month_start": "the first day of the month {1} months before {0}",
}
MACROS = {
    "map": "for each {1} of {0}, {2}",
    "filter": "each {1} of {0} for which {2}",
    "all": "for every {1} of {0}, {2}",
    "exists": "for some {1} of {0}, {2}",
    "exists_one": "for exactly one {1} of {0}, {2}",
}
# These only check a value or change how it is held.
SILENT = {"listed", "text", "string", "double", "number", "times", "plain", "bare", "markdown_text", "timestamp"}
# The arguments that name a field, a test or a case, and so need no quotes.
UNQUOTED = {"least": {1}, "greatest": {1}, "where": {1, 2}, "pluck": {1}, "cased": {1}}
OF_A_STEP = {
    "result": "the result of {0}",
    "args": "the arguments of {0}",
    "error": "the error of {0}",
    "ran": "{0} ran",
    "steps": "{0}",
}


# Python's ~ binds as tightly as CEL's !, which its "not" does not.
SPELLINGS = {"&&": "and", "||": "or", "!": "~", "true": "True", "false": "False", "null": "None", "in": "in"}
MARK = "_"  # before each name, so that none is one of Python's keywords
CLOCK = {"today": "today", "now": "now"}
Translate = Callable[[str], str]


class NoWords(Exception):
    pass


class Phrases:
    def __init__(self, steps: Mapping[str, str], translate: Translate = str) -> None:
        """`steps` says what to call each step, by its id."""
        self._steps = steps
        self._translate = translate

    def words(self, message: str, *values: object) -> str:
        """Translates a message and fills it in. The catalogue collects the messages that are passed here."""
        return self._translate(message).format(*values)

    def listed(self, items: Iterable[str]) -> str:
        return self.words(", ").join(items)

    def of(self, template: Any) -> str:
        match template:
            case {"$agree": [usual, *others]}:
                return self.of(usual) + "".join(self.words(", which must also be {0}", self.of(one)) for one in others)
            case dict() if template:
                return f"({'; '.join(f'{name}: {self.of(value)}' for name, value in template.items())})"
            case list() if template:
                return self.words("the list ({0})", self.listed(map(self.of, template)))
            case str() if whole := sole_expression(template):
                return self._expression(whole)
            case str():
                return self._constant("".join(map(self._inside_text, parts(template))))
            case Verbatim(value):
                return self._constant(value)
        return self._constant(template)

    def _inside_text(self, part: str | Expression) -> str:
        if isinstance(part, str):
            return part
        words = self._expression(part)
        return words if words[1:-1].isidentifier() and words.startswith("{") else f"[{words}]"

    def _expression(self, expression: Expression) -> str:
        try:
            return self._say(_tree_of(expression.written))
        except (NoWords, SyntaxError, RecursionError):
            return self.words("the value of `{0}`", expression.written)

    def _say(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value):
                return self._constant(value)
            case ast.Name(written):
                name = _name_of(written)
                return self._steps.get(name) or (self.words(CLOCK[name]) if name in CLOCK else f"{{{name}}}")
            case ast.List(items):
                return self.words("the list ({0})", self.listed(map(self._say, items))) if items else self._constant([])
            case ast.Dict(keys, values) if all(keys):
                pairs = zip(filter(None, keys), values, strict=True)
                return f"({'; '.join(f'{self._unquoted(key)}: {self._say(value)}' for key, value in pairs)})"
            case ast.Call(ast.Name(function), arguments):
                return self._call(_name_of(function), arguments)
            case ast.Call(ast.Attribute(subject, method), arguments):
                return self._call(_name_of(method), [subject, *arguments])
            case ast.Attribute() | ast.Subscript():
                return self._path(node)
        return self._idiom(node) or self._operation(node)

    def _path(self, node: ast.expr) -> str:
        match node:
            case ast.Attribute(ast.Name(step), field) if _name_of(step) in self._steps and _name_of(field) in OF_A_STEP:
                return self.words(OF_A_STEP[_name_of(field)], self._steps[_name_of(step)])
            case ast.Attribute(whole, field):
                return self.words("the {1} of {0}", self._operand(whole), _name_of(field))
            case ast.Subscript(whole, ast.Constant(str(field))):
                return self.words("the {1} of {0}", self._operand(whole), field)
            case ast.Subscript(whole, ast.Constant(int(at))):
                said = self._operand(whole)
                return self.words("entry {1} of {0}", said, at + 1) if at else self.words("the first of {0}", said)
            case ast.Subscript(whole, key):
                return self.words("the entry at {1} in {0}", self._operand(whole), self._operand(key))
        raise NoWords

    def _idiom(self, node: ast.expr) -> str:
        match node:
            case ast.Compare(ast.Attribute(ast.Name(step), "_error"), [ast.NotEq() | ast.Eq() as test], [other]):
                if _name_of(step) in self._steps and isinstance(other, ast.Constant) and other.value == "":
                    said, has_failed = self._steps[_name_of(step)], isinstance(test, ast.NotEq)
                    return self.words("{0} failed", said) if has_failed else self.words("{0} did not fail", said)
            case ast.Compare(ast.Call(ast.Name("_size"), [rows]), [ast.Gt() | ast.Eq() as test], [ast.Constant(0)]):
                if isinstance(test, ast.Gt):
                    return self.words("there is something in {0}", self._operand(rows))
                return self.words("there is nothing in {0}", self._operand(rows))
            case ast.UnaryOp(ast.Invert(), ast.Attribute(ast.Name(step), "_ran")) if _name_of(step) in self._steps:
                return self.words("{0} was skipped", self._steps[_name_of(step)])
        return ""

    def _operation(self, node: ast.expr) -> str:
        match node:
            case ast.BoolOp(operator, operands):
                return f" {self.words(OPERATORS[type(operator)])} ".join(map(self._clause, operands))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in OPERATORS:
                return f"{self._operand(left)} {self.words(OPERATORS[type(sign)])} {self._operand(right)}"
            case ast.UnaryOp(ast.Invert(), operand):
                return self.words("it is not so that ({0})", self._clause(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return f"-{self._operand(operand)}"
            case ast.IfExp(then, condition, otherwise):
                return self.words(
                    "{0} if {1}, otherwise {2}", self._operand(then), self._say(condition), self._say(otherwise)
                )
        raise NoWords

    def _call(self, name: str, arguments: list[ast.expr]) -> str:
        said = [
            self._unquoted(one) if at in UNQUOTED.get(name, ()) else self._operand(one)
            for at, one in enumerate(arguments)
        ]
        if name == "where" and len(said) == 4 and said[2] in OPERATORS.values():
            said[2] = self.words(said[2])
        match name, arguments:
            case "where", [ast.Call(ast.Name("_where")), _, _, _]:
                return self.words("{0} and whose {1} {2} {3}", *said)
            case "add_days" | "add_minutes" | "month_start", [_, ast.UnaryOp(ast.USub(), amount)]:
                return self.words(BACKWARDS[name], said[0], self._operand(amount))
            case _, [_, _, body] if name in MACROS:
                return f"({self.words(MACROS[name], *said[:2], self._say(body))})"
        if (name, len(said)) in FUNCTIONS:
            return self.words(FUNCTIONS[name, len(said)], *said)
        if name in SILENT and said:
            return said[0]
        raise NoWords

    def _clause(self, node: ast.expr) -> str:
        match node:
            case ast.Compare() | ast.Attribute(attr="_ran"):
                return self._say(node)
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return self.words("{0} is true", self._say(node))
        return self._operand(node)

    def _operand(self, node: ast.expr) -> str:
        is_compound = isinstance(node, ast.BoolOp | ast.BinOp | ast.Compare | ast.IfExp)
        return f"({self._say(node)})" if is_compound else self._say(node)

    def _unquoted(self, node: ast.expr) -> str:
        return str(node.value) if isinstance(node, ast.Constant) else self._operand(node)

    def _constant(self, value: Any) -> str:
        if isinstance(value, bytes):
            raise NoWords
        if isinstance(value, str):
            return f"“{value}”"
        return self.words("an empty list") if value == [] else text(value)


def _tree_of(source: str) -> ast.expr:
    """A CEL expression as a tree, by Python's grammar, which is near enough. Raises SyntaxError.

    In a choice, `body` holds the condition and `test` the value when it is true.
    """
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(" ".join(_respelled(source)), mode="eval").body


def _name_of(written: str) -> str:
    return written.removeprefix(MARK)


def _respelled(source: str) -> Iterator[str]:
    open_marks: list[str] = []  # tell the colon of a choice from that of a map
    for token in TOKEN.finditer(source):
        word = token[0]
        if word in ("{", "?"):
            open_marks.append(word)
            yield "if" if word == "?" else word
        elif (word, open_marks[-1:]) in (("}", ["{"]), (":", ["?"])):
            yield "else" if open_marks.pop() == "?" else word
        elif token["field"]:
            yield f".{MARK}{token['field']}"
        else:
            yield SPELLINGS.get(word, MARK + word if token["name"] or token["function"] else word)
