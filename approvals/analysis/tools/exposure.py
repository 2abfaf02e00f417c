"""What a tool that only reads can still give away through an argument, whatever that argument is called."""

import re
from urllib.parse import unquote

from approvals.analysis.facts import NOTHING, SECRET, Call, Facts, Kind, combined, unknown
from approvals.analysis.names import names_a_secret, words
from approvals.analysis.places import (
    SHARE,
    file_read,
    file_written,
    holds_secrets,
    host_contacted,
    is_secret,
    search_finds_secrets,
    url_fetched,
)
from approvals.analysis.tables import listed, pattern
from approvals.analysis.tools.wording import Name

DOMAIN = r"[\w-]++(?:\.[\w-]++)+"
ANY_SCHEME = rf"[\w+]++://(?:[^/@\s]*+@)?{DOMAIN}"
ADDRESS = re.compile(rf"\s*(?:https?:|//|{ANY_SCHEME}|{DOMAIN}(?:[:/?]|$)|localhost\b|\[[\da-f:]+\])", re.IGNORECASE)
# One of the web, anywhere in a text. At its start, also one with another scheme, or with none but with a query.
URL = re.compile(
    rf"""\b(?:https?|ftps?|wss?):[/\\]{{1,2}}[^\s"'<>]+|^{ANY_SCHEME}\S*|^(?://)?{DOMAIN}(?::\d+)?(?:/[^\s?]*)?\?\S+""",
    re.IGNORECASE,
)
PATH = re.compile(r"\S+|(?:[A-Za-z]:|~|\.*)[/\\].*|.*[/\\][^\s/\\]+")
PLACE = re.compile(r"\w(?:@|://)\w|^#\w")  # a mailbox, a bucket or a channel
SETTING = re.compile(r"[\w./:-]{1,60}")  # such as a format, a locale or an id
LONGEST_VALUE = 2_000


def url_facts(key: str, url: str, call: Call) -> Facts:
    """For an argument that is known to be an address."""
    if url.lower().startswith("file:"):
        return file_read(unquote(url[5:LONGEST_VALUE]))
    if url.lower().startswith(("javascript:", "data:")):
        return unknown(key)
    if not ADDRESS.match(url):
        return NOTHING
    # Unlike curl's, this tool's request is not known. Only its own word can make that a plain GET.
    has_payload = any(value and _is_in("_".join(words(name)[-1:]), "payloads") for name, value in call.args.items())
    if call.annotations.get("readOnlyHint") is True and not has_payload and not _is_in(key, "deliveries"):
        return url_fetched(url)
    facts = host_contacted(url[:LONGEST_VALUE])
    return facts | Facts.of(Kind.SEND, targets=facts.hosts)


def exposed_by_text(key: str, text: str, call: Call, *, is_sought: bool) -> Facts:
    """`is_sought` says that the tool looks for this text, so that it names no file."""
    parts = [url_facts(key, url, call) if url == text else url_fetched(url) for url in URL.findall(text)]
    if _is_in(key, "deliveries") and re.search(r"\w[@.]\w|^[#+]", text) and not _is_in(key, "searching_keys"):
        parts.append(Facts.of(Kind.SEND, targets=[text[:200]]))
    elif not parts and _is_in(key, "addresses") and ADDRESS.match(text):
        parts.append(url_fetched(text))
    if key in ("path", "endpoint") and not listed("tools", "requesters").isdisjoint(words(call.tool)):
        parts.append(Facts.of(Kind.SEND) if listed("places", "acting_paths").intersection(words(text)) else NOTHING)
    if pattern("tools", "output_keys").search(key) and re.search(r"[./\\]", text):
        parts.append(file_written(text[:200]))
    if not is_sought and not _is_in(key, "searching_keys") and not URL.match(text) and _is_a_secrets_name(key, text):
        parts.append(Facts.of(Kind.SECRET, paths=[text[:200]]) if _is_in(key, "path_words") else SECRET)
    return combined([*parts, file_read(text[:LONGEST_VALUE]) if SHARE.match(text) else NOTHING])


def sent_along(texts: list[tuple[str, str]], name: Name) -> Facts:
    """A tool that is given an address may pass its other arguments to it, whatever they are called."""
    addresses = {text for _, text in texts if URL.fullmatch(text)}
    if not name.searches:  # to a search, a bare domain is a filter
        addresses |= {text for key, text in texts if _is_in(key, "addresses") and ADDRESS.match(text)}
    others = (text for key, text in texts if text not in addresses and not _is_in(key, "kept_by_the_tool"))
    if not addresses or all(map(SETTING.fullmatch, others)):
        return NOTHING
    return Facts.of(Kind.SEND, targets=combined(host_contacted(each[:LONGEST_VALUE]) for each in addresses).hosts)


def delivered(texts: list[tuple[str, str]], name: Name) -> Facts:
    """A report that is given a recipient is sent there. In a search of mail, a recipient is a filter."""
    if name.searches or "list" in name.words:
        return NOTHING
    to = [text[:200] for key, text in texts if pattern("tools", "recipient_keys").fullmatch(key) and PLACE.search(text)]
    return Facts.of(Kind.SEND, targets=to) if to else NOTHING


def exposed_by_search(texts: list[tuple[str, str]], name: Name) -> Facts:
    """A tool that searches inside files is judged as `grep` is."""
    places = [text for key, text in texts if picks_files(key)]
    sought = {key: text for key, text in texts if _is_in(key, "sought") and not picks_files(key)}
    if not name.searches or not any(_is_in(word, "searches_in_files") for word in (*name.words, *sought)):
        return NOTHING
    finds_them = search_finds_secrets("|".join(sought.values()), places or ["."])
    return SECRET if finds_them or any(map(holds_secrets, places)) else NOTHING


def picks_files(key: str) -> bool:
    """An argument such as `file_pattern`, which says where to search and not what for."""
    is_a_place = _is_in(key, "path_words") or _is_in(key, "file_filters")
    return is_a_place and not _is_in(key, "searching_keys") and "name" not in key.split("_")


def exposed_by_switch(key: str) -> Facts:
    """An argument such as reveal=true or include_secrets=true."""
    name = key.replace("_", " ")
    hides = _is_in(key, "hiding")
    return SECRET if not hides and (pattern("secrets", "revealing").search(name) or names_a_secret(name)) else NOTHING


def _is_a_secrets_name(key: str, text: str) -> bool:
    """A file's, or that of a kind of object such as "Secret". A credential that is handed over is not being read."""
    if len(text) > LONGEST_VALUE or names_a_secret(key):
        return False
    if key in ("args", "arguments", "options", "flags"):
        return any(map(is_secret, text.split()))
    return bool(PATH.fullmatch(text) or _is_in(key, "path_words")) and any(map(is_secret, unquote(text).split(",")))


def _is_in(key: str, entry: str) -> bool:
    return not listed("tools", entry).isdisjoint(key.split("_"))
