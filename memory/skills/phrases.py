"""Templates in words. An expression of an unusual shape is shown as it was written."""

import ast
from collections.abc import Mapping
from typing import Any

from memory.skills.expressions import Expression, Verbatim, parts, sole_expression
from memory.skills.functions import text
from memory.skills.phrasebook import FUNCTIONS, MACROS, OF_A_STEP, OPERATORS, SILENT, UNQUOTED
from memory.skills.syntax import name_of, tree_of

CLOCK = {"today": "today", "now": "now"}


class NoWords(Exception):
    pass


class Phrases:
    def __init__(self, steps: Mapping[str, str]) -> None:
        """`steps` says what to call each step, by its id."""
        self._steps = steps

    def of(self, template: Any) -> str:
        match template:
            case {"$agree": [usual, *others]}:
                return self.of(usual) + "".join(f", which must also be {self.of(other)}" for other in others)
            case dict() if template:
                return f"({'; '.join(f'{name}: {self.of(value)}' for name, value in template.items())})"
            case list() if template:
                return f"the list ({', '.join(map(self.of, template))})"
            case str() if whole := sole_expression(template):
                return self._expression(whole)
            case str():
                return _constant("".join(map(self._inside_text, parts(template))))
            case Verbatim(value):
                return _constant(value)
        return _constant(template)

    def _inside_text(self, part: str | Expression) -> str:
        if isinstance(part, str):
            return part
        words = self._expression(part)
        return words if words[1:-1].isidentifier() and words.startswith("{") else f"[{words}]"

    def _expression(self, expression: Expression) -> str:
        try:
            return self._say(tree_of(expression.written))
        except (NoWords, SyntaxError, RecursionError):
            return f"the value of `{expression.written}`"

    def _say(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value):
                return _constant(value)
            case ast.Name(written):
                name = name_of(written)
                return self._steps.get(name) or CLOCK.get(name, f"{{{name}}}")
            case ast.List(items):
                return f"the list ({', '.join(map(self._say, items))})" if items else _constant([])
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
                return OF_A_STEP[name_of(field)].format(self._steps[name_of(step)])
            case ast.Attribute(whole, field):
                return f"the {name_of(field)} of {self._operand(whole)}"
            case ast.Subscript(whole, ast.Constant(str(field))):
                return f"the {field} of {self._operand(whole)}"
            case ast.Subscript(whole, ast.Constant(int(at))):
                return f"{f'entry {at + 1}' if at else 'the first'} of {self._operand(whole)}"
            case ast.Subscript(whole, key):
                return f"the entry at {self._operand(key)} in {self._operand(whole)}"
        raise NoWords

    def _idiom(self, node: ast.expr) -> str:
        match node:
            case ast.Compare(ast.Attribute(ast.Name(step), "_error"), [ast.NotEq() | ast.Eq() as test], [other]):
                if name_of(step) in self._steps and isinstance(other, ast.Constant) and other.value == "":
                    return f"{self._steps[name_of(step)]} {'failed' if isinstance(test, ast.NotEq) else 'did not fail'}"
            case ast.Compare(ast.Call(ast.Name("_size"), [rows]), [ast.Gt() | ast.Eq() as test], [ast.Constant(0)]):
                return f"there is {'something' if isinstance(test, ast.Gt) else 'nothing'} in {self._operand(rows)}"
            case ast.UnaryOp(ast.Invert(), ast.Attribute(ast.Name(step), "_ran")) if name_of(step) in self._steps:
                return f"{self._steps[name_of(step)]} was skipped"
        return ""

    def _operation(self, node: ast.expr) -> str:
        match node:
            case ast.BoolOp(operator, operands):
                return f" {OPERATORS[type(operator)]} ".join(map(self._clause, operands))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in OPERATORS:
                return f"{self._operand(left)} {OPERATORS[type(sign)]} {self._operand(right)}"
            case ast.UnaryOp(ast.Invert(), operand):
                return f"it is not so that ({self._clause(operand)})"
            case ast.UnaryOp(ast.USub(), operand):
                return f"-{self._operand(operand)}"
            case ast.IfExp(then, condition, otherwise):
                return f"{self._operand(then)} if {self._say(condition)}, otherwise {self._say(otherwise)}"
        raise NoWords

    def _call(self, name: str, arguments: list[ast.expr]) -> str:
        said = [
            self._unquoted(one) if at in UNQUOTED.get(name, ()) else self._operand(one)
            for at, one in enumerate(arguments)
        ]
        match name, arguments:
            case "where", [ast.Call(ast.Name("_where")), _, _, _]:
                return "{} and whose {} {} {}".format(*said)
            case "add_days" | "add_minutes" | "month_start", [_, ast.UnaryOp(ast.USub(), amount)]:
                return FUNCTIONS[name, 2].replace("after", "before").format(said[0], self._operand(amount))
            case _, [_, _, body] if name in MACROS:
                return f"({MACROS[name].format(*said[:2], self._say(body))})"
        if (name, len(said)) in FUNCTIONS:
            return FUNCTIONS[name, len(said)].format(*said)
        if name in SILENT and said:
            return said[0]
        raise NoWords

    def _clause(self, node: ast.expr) -> str:
        match node:
            case ast.Compare() | ast.Attribute(attr="_ran"):
                return self._say(node)
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return f"{self._say(node)} is true"
        return self._operand(node)

    def _operand(self, node: ast.expr) -> str:
        is_compound = isinstance(node, ast.BoolOp | ast.BinOp | ast.Compare | ast.IfExp)
        return f"({self._say(node)})" if is_compound else self._say(node)

    def _unquoted(self, node: ast.expr) -> str:
        return str(node.value) if isinstance(node, ast.Constant) else self._operand(node)


def _constant(value: Any) -> str:
    if isinstance(value, bytes):
        raise NoWords
    if isinstance(value, str):
        return f"“{value}”"
    return "an empty list" if value == [] else text(value)
