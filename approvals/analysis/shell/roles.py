"""What an argument means to its program: a file, a host, a query, a program in another language."""

import re
from collections.abc import Callable
from functools import cache

from approvals.analysis.facts import NOTHING, READ, SECRET, Facts, Flag, Kind, unknown
from approvals.analysis.names import names_a_secret
from approvals.analysis.places import (
    ENCODED,
    WEB_ADDRESS,
    file_read,
    file_written,
    host_contacted,
    is_secret,
    url_fetched,
)
from approvals.analysis.shell.awk import awk_facts
from approvals.analysis.shell.sed import sed_facts
from approvals.analysis.shell.targets import build_target
from approvals.analysis.shell.variables import assigned, exported, shown
from approvals.analysis.shell.words import Word
from approvals.analysis.sql import analyse_sql
from approvals.analysis.tables import table

DYNAMIC = Facts.of(Kind.UNKNOWN, flags=[Flag.DYNAMIC])
SENDS_A_VALUE = Facts.of(Kind.SEND, flags=[Flag.DYNAMIC])


def _host(word: Word) -> Facts:
    """A name that is worked out while running can carry data to whoever serves it."""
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
    """A pattern may match a secret's key, and a URL may hold a password."""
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


ROLES: dict[str, Callable[[Word], Facts]] = {
    "text": lambda word: NOTHING,
    "pattern": lambda word: NOTHING,
    "named_text": lambda word: NOTHING,
    "named_file": lambda word: NOTHING,
    "file_type": lambda word: NOTHING,
    "listed": lambda word: NOTHING,
    "destination": lambda word: NOTHING,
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
    "build_target": lambda word: build_target(word.text),
    "config_key": _config_key,
    "api_path": _api_path,
    "git_remote": _git_remote,
}
LANGUAGES: dict[str, Callable[[str], Facts]] = {"sed": sed_facts, "awk": awk_facts}


def role_facts(role: str, word: Word, name: str) -> Facts:
    if role in ROLES:
        return ROLES[role](word)
    if role in table("values"):
        kind = next((kind for kind, shape in _shapes(role) if shape.fullmatch(word.text)), Kind.UNKNOWN)
        return unknown(f"{name} {word.text[:60]}") if kind is Kind.UNKNOWN else Facts.of(kind)
    facts = LANGUAGES[role](word.text) if role in LANGUAGES else _client_input(role, word.text)
    return facts | DYNAMIC if word.dynamic else facts


@cache
def _shapes(role: str) -> list[tuple[Kind, re.Pattern[str]]]:
    return [(Kind(kind), re.compile(shape, re.VERBOSE | re.DOTALL)) for kind, shape in table("values")[role].items()]


def _client_input(client: str, text: str) -> Facts:
    """A database client has commands of its own among the SQL, some of which run programs or write files."""
    entry = table("clients")[client]
    query = re.sub(entry["harmless"], entry["stands_for"], text, flags=re.VERBOSE | re.MULTILINE)
    facts = analyse_sql(query, entry["dialect"], any_quoting=True) if query.strip("; \t\n") else READ
    own = re.search(entry["own_command"], query, flags=re.VERBOSE | re.MULTILINE)
    return facts | unknown(f"{client} {own[0].strip()}") if own else facts
