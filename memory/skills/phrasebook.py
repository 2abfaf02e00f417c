"""How operators and functions are said. The message catalogue takes the English in these tables."""

import ast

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
