"""Reads a sed program. It is harmless if every command in it is known only to print or to edit the stream."""

import re

from approvals.analysis.facts import NOTHING, Facts, unknown
from approvals.analysis.places import file_read, file_written


def _delimited(mark: str) -> str:
    """A regular expression up to its delimiter, which does not count inside brackets."""
    # Before Python 3.11.5, `*+` loses its place after a lookahead fails. An atomic group means the same.
    bracket = r"\[\^?+\]?+(?>(?:\[:\w+:\]|(?!\[[:.=])[^\]\n])*)\]"
    return rf"(?>(?:\\.|{bracket}|(?!{mark})[^\\\n\[])*){mark}"


OTHER_ADDRESS = "|".join(rf"\\[{mark}]{_delimited(f'[{mark}]')}" for mark in "|#%,")
ADDRESS = rf"(?:\d+(?:~\d+)?|\$|[+~]\d+|(?:/{_delimited('/')}|{OTHER_ADDRESS})[IM]*)"
COMMAND = re.compile(
    rf"""[\s;]*+ (?:{ADDRESS} (?:\s*,\s*{ADDRESS})?)? [\ \t!]*+ (?:
        [{{}}] | \Z | \#[^\n]* | [aic](?:[^\\\n]|\\.)*+
        | r[\ \t]*(?P<read>[^\n]+) | [wW][\ \t]*(?P<written>[^\n]+)
        | (?: [pPdDnNgGhHxzF=] | [lqQ][\ \t]*\d* | [:btT][\ \t]*\w*
            | y(?P<separator>[/|,\#])(?:(?>(?:\\.|(?!(?P=separator))[^\\\n])*)(?P=separator)){{2}}
            | s(?P<mark>[^\\\n\[\]\w\s]|_){_delimited("(?P=mark)")}(?>(?:\\.|(?!(?P=mark))[^\\\n])*)
              (?P=mark)[gpiImM\d\ ]*+
              (?:w[\ \t]*(?P<copied>[^\n]+))?
        ) [\ \t]*(?=[;}}\n]|\Z)
    )""",
    re.VERBOSE | re.DOTALL,
)


def sed_facts(program: str) -> Facts:
    facts, position = NOTHING, 0
    while position < len(program):
        command = COMMAND.match(program, position)
        if not command:
            return facts | unknown(f"sed {program[position:].strip()[:40]}")
        if written := command["written"] or command["copied"]:
            facts |= file_written(written)
        if command["read"]:
            facts |= file_read(command["read"])
        position = command.end()
    return facts
