"""What naming a file or an address says about a call."""

import posixpath
import re
from fnmatch import fnmatchcase

from approvals.analysis.facts import NOTHING, SECRET, SWEEPING, Facts, Flag, Kind
from approvals.analysis.names import LONGEST_NAME, names_a_secret, words
from approvals.analysis.tables import listed, pattern

HOST = re.compile(r"(?:[\w+.-]+://)?(?:[^/?#]*@)?(\[[^\]]*\]|[^/:?#]*)")
PLAIN_URL = re.compile(r"(?:https?://)?[\w.-]+(?::\d+)?(/(?:[\w./~@:+()-]|%20)*)?(?:#[\w-]*)?")
ENCODED = re.compile(r"[^\W_]{41}")  # longer than a commit's hash
LONGEST_PLAIN_URL = 200
WEB_ADDRESS = re.compile(r"(?:https?|ftps?|wss?|rt[ms]p|tcp|udp)://", re.IGNORECASE)
SHARE = re.compile(r"\\\\(?![?.]\\|wsl[$.])(?P<host>[^\\/]+)[\\/]")  # \\server\share on Windows


def is_secret(path: str) -> bool:
    """Whether a file probably holds credentials, by its name or by where it is kept."""
    return has_a_secrets_name(path) or _is_among_settings(_plain(path).lower())


def has_a_secrets_name(path: str) -> bool:
    """A glob counts if it spells out a secret's name, or if it picks hidden files and would match a usual one."""
    written = _plain(path)
    path = written.lower()
    if pattern("secrets", "public_files").search(path):
        return False
    name = path.rpartition("/")[2]
    if name.startswith(".") and any(fnmatchcase(usual, name) for usual in listed("secrets", "usual_hidden_files")):
        return True
    if any(map(pattern("secrets", "secret_files").search, {path, name.strip("*")})):
        return True
    stem = posixpath.splitext(written.rpartition("/")[2])[0]
    is_named = names_a_secret(stem) or names_a_secret(name) or pattern("secrets", "secret_folders").search(path)
    holds_them = pattern("secrets", "code_with_secrets").search(path) and not _is_in_source_folder(path)
    return bool(is_named and (holds_them or not is_source(path)))


def is_source(path: str) -> bool:
    return bool(pattern("secrets", "source_files").search(path.lower()))


def holds_secrets(folder: str) -> bool:
    """Whether it is a root or home folder, so that to search it is to read the settings inside."""
    return bool(pattern("secrets", "whole_folders").fullmatch(_plain(folder).lower()))


def search_finds_secrets(sought: str, places: list[str]) -> bool:
    """Whether a search for a word such as "password" looks beyond source code, where it would find the real thing."""
    is_code = (is_source(place) or _is_in_source_folder(place) for place in places)
    return any(map(names_a_secret, sought[:1000].split("|"))) and not all(is_code)


def _plain(path: str) -> str:
    """One spelling for a file on any system, and for its backup copies."""
    path = posixpath.normpath(path.replace("\\", "/"))[-LONGEST_NAME:]
    return pattern("secrets", "copy_suffix").sub("", path) or path


def _is_in_source_folder(path: str) -> bool:
    return bool(pattern("secrets", "source_folders").search(_plain(path).lower()))


def _is_among_settings(path: str) -> bool:
    starts = (place.start() for place in pattern("secrets", "settings").finditer(path))
    if all(pattern("secrets", "ordinary_settings").match(path, start) for start in starts):
        return False
    is_code = is_source(path) and not pattern("secrets", "settings_as_code").search(path)
    return not is_code and not pattern("secrets", "public_files").search(path)


def file_read(path: str) -> Facts:
    if WEB_ADDRESS.match(path):
        return url_fetched(path)
    if socket := pattern("places", "sockets").match(path) or SHARE.match(path):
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
    host = found[1].lower() if (found := HOST.match(address)) else ""
    kinds = [Kind.SECRET] if pattern("places", "secret_hosts").fullmatch(host) else []
    return Facts.of(*kinds, flags=[Flag.NETWORK], hosts=[host] if host else [])


def url_fetched(url: str) -> Facts:
    """A GET can carry data out in its address, and some servers act on one, so only a short, plain one is a read."""
    facts = host_contacted(url)
    plain = PLAIN_URL.fullmatch(url)
    is_short = len(url) <= LONGEST_PLAIN_URL and not ENCODED.search(url)
    if plain and is_short and listed("places", "acting_paths").isdisjoint(words(plain[1] or "")):
        return facts | SECRET if pattern("secrets", "secret_files").search((plain[1] or "").lower()) else facts
    return facts | Facts.of(Kind.SEND, targets=facts.hosts)
