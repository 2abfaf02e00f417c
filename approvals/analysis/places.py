"""What naming a file or an address says about a call."""

import re
from urllib.parse import unquote

from approvals.analysis.facts import NOTHING, Facts, Flag, Kind
from approvals.analysis.tables import listed, pattern

LONGEST_NAME = 255
HOST = re.compile(r"(?:[\w+.-]+://)?(?:[^/?#]*@)?(\[[^\]]*\]|[^/:?#]*)")
PLAIN_URL = re.compile(r"(?:https?://)?[\w.-]+(?::\d+)?(/[\w./~@%+,:-]*)?")


def file_read(path: str) -> Facts:
    if socket := pattern("places", "sockets").match(path):
        return Facts.of(Kind.SEND, flags=[Flag.NETWORK], hosts=[socket["host"]], targets=[socket["host"]])
    if pattern("places", "secret_files").search(path[-LONGEST_NAME:]) and not pattern("places", "public_files").search(
        path
    ):
        return Facts.of(Kind.SECRET, paths=[path])
    return Facts(paths=frozenset([path]))


def file_written(path: str) -> Facts:
    if pattern("places", "sinks").fullmatch(path):
        return NOTHING
    if pattern("places", "sockets").match(path):
        return file_read(path)
    return Facts.of(Kind.WRITE, paths=[path], targets=[path])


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
