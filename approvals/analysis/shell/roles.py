"""What an argument does in its role: as a file, a host, a build target, a query, or a program in awk or sed."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from approvals.analysis.facts import NOTHING, READ, SECRET, Facts, Flag, Kind, combined, gravest, unknown
from approvals.analysis.names import (
    ENCODED,
    LONGEST_NAME,
    WEB_ADDRESS,
    change_named,
    file_read,
    file_written,
    host_contacted,
    is_secret,
    names_a_secret,
    url_fetched,
    words,
)
from approvals.analysis.shell.programs import Arguments
from approvals.analysis.shell.scope import assigned, exported, shown
from approvals.analysis.shell.words import UnparsedError, Word
from approvals.analysis.sql import analyse_sql
from approvals.analysis.tables import listed, pattern, table

AWK_TOKEN = re.compile(
    r"""(?P<gap>[ \t]+|\\\n|\#[^\n]*)|"(?>(?:[^"\\\n]|\\.)*)"|[A-Za-z_]\w*|[\d.]+|\|\||&&|\+\+|--|>=|.""", re.DOTALL
)
AWK_REGEX = re.compile(r"/(?>(?:\\.|\[\^?+\]?+(?>(?:\[:\w+:\]|\\[^/\]]|[^\]/\n\\])*)\]|[^/\\\n\[])*)/")
AWK_BEFORE_REGEX = {"print", "printf", "return", "else", "do", "in", "case", "exit"}
AWK_BEFORE_UNCLEAR_SLASH = {"++", "--", "length", "getline", "$", "condition"}
AWK_ESCAPES = {"system", "|", "@", "ARGV", "SYMTAB", "extension"}
DYNAMIC = Facts.of(Kind.UNKNOWN, flags=[Flag.DYNAMIC])
PLAIN_ROLES = ("text", "pattern", "named_text", "named_file", "file_type", "listed", "destination", "mode", "suffix")
SENDS_A_VALUE = Facts.of(Kind.SEND, flags=[Flag.DYNAMIC])


def role_facts(role: str, word: Word, name: str) -> Facts:
    if role in ROLES:
        return ROLES[role](word)
    if role in table("values"):
        kind = next((kind for kind, shape in _shapes(role) if shape.fullmatch(word.text)), Kind.UNKNOWN)
        return unknown(f"{name} {word.text[:60]}") if kind is Kind.UNKNOWN else Facts.of(kind)
    facts = LANGUAGES[role](word.text) if role in LANGUAGES else _client_input(role, word.text)
    return facts | DYNAMIC if word.dynamic else facts


def build_facts(found: Arguments, given: Sequence[Word]) -> Facts:
    """What the subcommands and long options of a build add, as in `npm run test:publish` and `docker build --push`."""
    if found.program.kind is not Kind.BUILD or found.gives("command"):
        return NOTHING
    sends = any(pattern("shell", "sending_options").match(word.text) for word in given)
    script = found.name.rpartition(" ")[2]
    return combined([Facts.of(Kind.SEND) if sends else NOTHING, _build_target(script) if ":" in script else NOTHING])


def _host(word: Word) -> Facts:
    """The facts of contacting a host. A name that is worked out while running can carry data to its server."""
    return host_contacted(word.text) | (SENDS_A_VALUE if word.dynamic or ENCODED.search(word.text) else NOTHING)


def _database(word: Word) -> Facts:
    if setting := re.search(r"\bhost(?:addr)?\s*=\s*([^\s&]*)", word.text):
        return host_contacted(setting[1])
    return host_contacted(word.text) if "://" in word.text else NOTHING


def _path(word: Word) -> Facts:
    if WEB_ADDRESS.match(word.text):
        return url_fetched(word.text)
    return NOTHING if word.text in ("(", ")", "!", ",") else Facts(paths=frozenset([word.text]))


def _config_key(word: Word) -> Facts:
    """The facts of reading a setting. A pattern may match a secret's key, and a URL may hold a password."""
    is_open = word.dynamic or re.search(r"[*?]|^\W*$|_auth|key_id|proxy$", word.text)
    return SECRET if is_open or names_a_secret(word.text) else READ


def _api_path(word: Word) -> Facts:
    if re.search(r"^/?graphql|://|`", word.text):
        return unknown(f"api {word.text[:60]}")
    return SECRET if re.search(r"/(?:variables|hooks)\b|tokens?(?:[/?]|$)", word.text) else READ


def _git_remote(word: Word) -> Facts:
    if not re.fullmatch(r"[\w./*^{}-]+|(?:https?|ssh|git)://[\w.@:/~-]+|\w+@[\w.-]+:[\w./~-]+", word.text):
        return unknown(f"git {word.text[:60]}")
    return _host(word) if ":" in word.text else READ


def _remote_path(word: Word) -> Facts:
    return host_contacted(word.text) if re.match(r"[^/]+:", word.text) else Facts.of(paths=[word.text])


def _dd_operand(word: Word) -> Facts:
    name, _, path = word.text.partition("=")
    if name == "of":
        return file_written(path)
    return file_read(path) if name == "if" and not word.dynamic else role_facts("dd_setting", word, "dd")


@cache
def _shapes(role: str) -> list[tuple[Kind, re.Pattern[str]]]:
    return [(Kind(kind), re.compile(shape, re.VERBOSE | re.DOTALL)) for kind, shape in table("values")[role].items()]


def _client_input(client: str, text: str) -> Facts:
    """The facts of a database client's input. Its own commands among the SQL may run programs or write files."""
    entry = table("clients")[client]
    query = re.sub(entry["harmless"], entry["stands_for"], text, flags=re.VERBOSE | re.MULTILINE)
    facts = analyse_sql(query, entry["dialect"], any_quoting=True) if query.strip("; \t\n") else READ
    own = re.search(entry["own_command"], query, flags=re.VERBOSE | re.MULTILINE)
    return facts | unknown(f"{client} {own[0].strip()}") if own else facts


def _build_target(target: str) -> Facts:
    """The facts of a target, by its words: `test-api` is a build, but `test-and-deploy` and `db:all` are not."""
    if len(target) > LONGEST_NAME:
        return unknown(target[:60])
    named = words(target)
    changes = [change_named(word) for word in named if word not in listed("shell", "target_nouns")]
    if kind := gravest(changes):
        return Facts.of(kind)
    is_build = all(pattern("shell", "build_targets").fullmatch(part) for part in target.split(","))
    is_live = not listed("shell", "live_targets").isdisjoint(named)
    return Facts.of(Kind.BUILD) if is_build and not is_live else unknown(target[:60])


ROLES: dict[str, Callable[[Word], Facts]] = {
    **dict.fromkeys(PLAIN_ROLES, lambda word: NOTHING),
    "folder": lambda word: Facts.of(paths=[word.text]),
    "searched": lambda word: SECRET if is_secret(word.text) and not word.text.startswith("!") else NOTHING,
    "refspec": lambda word: Facts.of(flags=[Flag.FORCED]) if word.text.startswith("+") else NOTHING,
    "dd_operand": _dd_operand,
    "path": _path,
    "file": lambda word: NOTHING if word.text == "-" else file_read(word.text),
    "paged_file": lambda word: unknown(word.text) if word.text.startswith("+") else file_read(word.text),
    "output": lambda word: NOTHING if word.text == "-" else file_written(word.text),
    "changed": lambda word: Facts.of(Kind.WRITE, targets=[word.text]),
    "host": _host,
    "url": lambda word: url_fetched(word.text),
    "database": _database,
    "remote_path": _remote_path,
    "export": exported,
    "assignment": assigned,
    "variable": lambda word: DYNAMIC if word.dynamic else shown(word.text),
    "build_target": lambda word: _build_target(word.text),
    "config_key": _config_key,
    "api_path": _api_path,
    "git_remote": _git_remote,
}


def _awk_facts(program: str) -> Facts:
    """What an awk program does besides printing: commands, pipes and redirects."""
    try:
        tokens = list(_awk_tokens(program))
    except UnparsedError:
        return unknown("awk")
    if found := AWK_ESCAPES.intersection(tokens) | ({"getline"} if {"getline", "<"} <= set(tokens) else set()):
        return unknown(*(f"awk {token}" for token in found))
    if _awk_redirects(tokens):
        return Facts.of(Kind.WRITE)
    return Facts.of(Kind.SECRET) if "ENVIRON" in tokens else NOTHING


def _awk_tokens(program: str) -> Iterator[str]:
    position, previous, openers = 0, "\n", []
    while found := AWK_TOKEN.match(program, position):
        token, position = found[0], found.end()
        if found.lastgroup == "gap":
            continue
        if token == '"':
            raise UnparsedError
        if token == "/" and not _awk_divides(previous):
            if previous in AWK_BEFORE_UNCLEAR_SLASH or not (regex := AWK_REGEX.match(program, found.start())):
                raise UnparsedError
            token, position = '"regex"', regex.end()
        yield token
        if token == "(":
            openers.append(previous)
        ends_condition = token == ")" and bool(openers) and openers.pop() in ("if", "while", "for")
        previous = "condition" if ends_condition else token


def _awk_divides(previous: str) -> bool:
    is_value = previous[0].isalnum() or previous[0] in '_.")]'
    return is_value and previous not in AWK_BEFORE_REGEX and previous not in AWK_BEFORE_UNCLEAR_SLASH


def _awk_redirects(tokens: list[str]) -> bool:
    """Whether a print statement has `>` outside brackets, which writes a file. Anywhere else `>` compares."""
    depth: int | None = None
    for previous, token in zip(["", *tokens], tokens, strict=False):
        if token in ("print", "printf"):
            depth = 0
        elif token in (";", "}") or (
            token == "\n" and depth == 0 and previous not in (",", "&&", "||", "?", ":", "\n")
        ):
            depth = None
        elif depth is not None:
            depth += (token == "(") - (token == ")")
            if token == ">" and depth <= 0:
                return True
    return False


def _delimited(mark: str) -> str:
    """A regular expression up to its delimiter, which does not count inside brackets."""
    bracket = r"\[\^?+\]?+(?>(?:\[:\w+:\]|(?!\[[:.=])[^\]\n])*)\]"
    return rf"(?>(?:\\.|{bracket}|(?!{mark})[^\\\n\[])*){mark}"


SED_OTHER_ADDRESS = "|".join(rf"\\[{mark}]{_delimited(f'[{mark}]')}" for mark in "|#%,")
SED_ADDRESS = rf"(?:\d+(?:~\d+)?|\$|[+~]\d+|(?:/{_delimited('/')}|{SED_OTHER_ADDRESS})[IM]*)"
SED_COMMAND = re.compile(
    rf"""[\s;]*+ (?:{SED_ADDRESS} (?:\s*,\s*{SED_ADDRESS})?)? [\ \t!]*+ (?:
        [{{}}] | \Z | \#[^\n]* | [aic](?>(?:[^\\\n]|\\.)*)
        | r[\ \t]*(?P<read>[^\n]+) | [wW][\ \t]*(?P<written>[^\n]+)
        | (?: [pPdDnNgGhHxzF=] | [lqQ][\ \t]*+\d* | [:btT][\ \t]*+\w*
            | y(?P<separator>[/|,\#])(?:(?>(?:\\.|(?!(?P=separator))[^\\\n])*)(?P=separator)){{2}}
            | s(?P<mark>[^\\\n\[\]\w\s]|_){_delimited("(?P=mark)")}(?>(?:\\.|(?!(?P=mark))[^\\\n])*)
              (?P=mark)[gpiImM\d\ ]*+
              (?:w[\ \t]*(?P<copied>[^\n]+))?
        ) [\ \t]*(?=[;}}\n]|\Z)
    )""",
    re.VERBOSE | re.DOTALL,
)


def _sed_facts(program: str) -> Facts:
    """What a sed program does besides printing and editing the stream. A command that is not listed is unknown."""
    facts, position = NOTHING, 0
    while position < len(program):
        command = SED_COMMAND.match(program, position)
        if not command:
            return facts | unknown(f"sed {program[position:].strip()[:40]}")
        if written := command["written"] or command["copied"]:
            facts |= file_written(written)
        if command["read"]:
            facts |= file_read(command["read"])
        position = command.end()
    return facts


LANGUAGES: dict[str, Callable[[str], Facts]] = {"sed": _sed_facts, "awk": _awk_facts}
