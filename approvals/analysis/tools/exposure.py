"""What a tool that only reads can still give away through an argument, whatever that argument is called."""

import re
from urllib.parse import unquote

from approvals.analysis.facts import NOTHING, SECRET, Call, Facts, Kind, combined, unknown
from approvals.analysis.names import names_a_secret, words
from approvals.analysis.places import SHARE, file_read, file_written, host_contacted, is_secret, url_fetched
from approvals.analysis.tables import listed, pattern

ADDRESS = re.compile(r"\s*(?:https?:|//|[\w-]++(?:\.[\w-]++)+(?:[:/?]|$)|localhost\b|\[[\da-f:]+\])", re.IGNORECASE)
# With its scheme, anywhere in a text. Without one, only as the whole value and with a query.
URL = re.compile(
    r"""\b(?:https?|ftps?|wss?):[/\\]{1,2}[^\s"'<>]+|^(?://)?[\w-]++(?:\.[\w-]++)+(?::\d+)?(?:/[^\s?]*)?\?\S+""",
    re.IGNORECASE,
)
PATH = re.compile(r"\S+|(?:[A-Za-z]:|~|\.*)[/\\].*")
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
    has_payload = any(call.args.get(name) for name in listed("tools", "payloads"))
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
