"""Templates in words. An expression of an unusual shape is shown as it was written."""

import ast
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from memory.skills.expressions import Expression, Verbatim, parts, sole_expression
from memory.skills.functions import text
from memory.skills.phrasebook import BACKWARDS, FUNCTIONS, MACROS, OF_A_STEP, OPERATORS, SILENT, UNQUOTED
from memory.skills.syntax import name_of, tree_of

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
        """Marks `message` for translation."""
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
            return self._say(tree_of(expression.written))
        except (NoWords, SyntaxError, RecursionError):
            return self.words("the value of `{0}`", expression.written)

    def _say(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value):
                return self._constant(value)
            case ast.Name(written):
                name = name_of(written)
                return self._steps.get(name) or (self.words(CLOCK[name]) if name in CLOCK else f"{{{name}}}")
            case ast.List(items):
                return self.words("the list ({0})", self.listed(map(self._say, items))) if items else self._constant([])
            case ast.Dict(keys, values) if all(keys):
                pairs = zip(filter(None, keys), values, strict=True)
                return f"({'; '.join(f'{self._unquoted(key)}: {self._say(value)}' for key, value in pairs)})"
            case ast.Call(ast.Name(function), arguments):
                return self._call(name_of(function), arguments)
            case ast.Call(ast.Attribute(subject, method), arguments):
                return self._call(name_of(method), [subject, *arguments])
            case ast.Attribute() | ast.Subscript():
                return self._path(node)
        return self._idiom(node) or self._operation(node)

    def _path(self, node: ast.expr) -> str:
        match node:
            case ast.Attribute(ast.Name(step), field) if name_of(step) in self._steps and name_of(field) in OF_A_STEP:
                return self.words(OF_A_STEP[name_of(field)], self._steps[name_of(step)])
            case ast.Attribute(whole, field):
                return self.words("the {1} of {0}", self._operand(whole), name_of(field))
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
                if name_of(step) in self._steps and isinstance(other, ast.Constant) and other.value == "":
                    said, has_failed = self._steps[name_of(step)], isinstance(test, ast.NotEq)
                    return self.words("{0} failed", said) if has_failed else self.words("{0} did not fail", said)
            case ast.Compare(ast.Call(ast.Name("_size"), [rows]), [ast.Gt() | ast.Eq() as test], [ast.Constant(0)]):
                if isinstance(test, ast.Gt):
                    return self.words("there is something in {0}", self._operand(rows))
                return self.words("there is nothing in {0}", self._operand(rows))
            case ast.UnaryOp(ast.Invert(), ast.Attribute(ast.Name(step), "_ran")) if name_of(step) in self._steps:
                return self.words("{0} was skipped", self._steps[name_of(step)])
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
