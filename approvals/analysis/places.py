"""What naming a file or an address says about a call."""

import re
from fnmatch import fnmatchcase
from urllib.parse import unquote

from approvals.analysis.facts import NOTHING, SWEEPING, Facts, Flag, Kind
from approvals.analysis.tables import listed, pattern

LONGEST_NAME = 255
HOST = re.compile(r"(?:[\w+.-]+://)?(?:[^/?#]*@)?(\[[^\]]*\]|[^/:?#]*)")
PLAIN_URL = re.compile(r"(?:https?://)?[\w.-]+(?::\d+)?(/[\w./~@%+,:-]*)?")


def is_secret(path: str) -> bool:
    """A glob counts if it spells out a secret's name, or if it picks hidden files and would match a usual one."""
    path = path[-LONGEST_NAME:]
    if pattern("places", "public_files").search(path):
        return False
    name = path.rpartition("/")[2]
    if name.startswith(".") and any(fnmatchcase(usual, name) for usual in listed("places", "hidden_secrets")):
        return True
    return any(map(pattern("places", "secret_files").search, {path, name.strip("*")}))


def file_read(path: str) -> Facts:
    if socket := pattern("places", "sockets").match(path):
        return Facts.of(Kind.SEND, flags=[Flag.NETWORK], hosts=[socket["host"]], targets=[socket["host"]])
    if is_secret(path):
        return Facts.of(Kind.SECRET, paths=[path])
    return Facts(paths=frozenset([path]))


def file_written(path: str) -> Facts:
    if pattern("places", "sinks").fullmatch(path):
        return NOTHING
    if pattern("places", "sockets").match(path):
        return file_read(path)
    facts = Facts.of(Kind.WRITE, paths=[path], targets=[path])
    return facts | SWEEPING if pattern("sweeping", "disks").fullmatch(path) else facts


def host_contacted(address: str) -> Facts:
    host = HOST.findall(address)[0].lower()
    kinds = [Kind.SECRET] if pattern("places", "secret_hosts").fullmatch(host) else []
    return Facts.of(*kinds, flags=[Flag.NETWORK], hosts=[host] if host else [])


def url_fetched(url: str) -> Facts:
    """A GET can carry data out in its query, and some servers act on one, so only a plain address is a read."""
    facts = host_contacted(url)
    plain = PLAIN_URL.fullmatch(url)
    if plain and not any(word in listed("places", "acting_paths") for word in _words(plain[1] or "")):
        return facts
    return facts | Facts.of(Kind.SEND, targets=facts.hosts)


def _words(path: str) -> list[str]:
    return re.findall(r"[a-z]+", unquote(path).lower())
