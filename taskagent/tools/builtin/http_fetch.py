"""The `http_fetch` tool."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin

from httpx2 import URL

from approvals.analysis import Facts, Kind
from approvals.analysis.names import host_contacted
from approvals.proposal import Destination
from taskagent.tools import destinations
from taskagent.tools.connections import http
from taskagent.tools.errors import NoAnswer, ToolError, TransientError
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection
from taskagent.tools.schema import arguments, field
from taskagent.tools.tool import Args, Grant, Inspection, PossibleFacts, Tool

KINDS = {"GET": Kind.READ, "HEAD": Kind.READ, "DELETE": Kind.DELETE}
KINDS |= dict.fromkeys(("POST", "PUT", "PATCH"), Kind.SEND)
REDIRECTS = (301, 302, 303, 307, 308)
MAX_REDIRECTS = 5
MAX_RETRY_SECONDS = 3600.0
# These would send the request to another site, or make it another request than the one that was approved.
RESERVED_HEADER = re.compile(
    r"host|content-length|transfer-encoding|connection|upgrade|forwarded|proxy-.*"
    r"|x-(forwarded-.*|host|original-.*|rewrite-url|http-method.*|method-override)"
)


class HttpFetch(Tool):
    name = "http_fetch"
    is_core = True
    possible_facts = PossibleFacts(set(KINDS.values()), {Kind.SECRET}, has_flags=True, keeps_records=False)
    schema = arguments(
        "url",
        method=field("string", "Method", "GET and HEAD only read.", enum=list(KINDS), default="GET"),
        url=field("string", "Address", "The whole URL, with its query.", format="uri", maxLength=8000),
        headers=field(
            "object", "Headers", "Leave out credentials.", additionalProperties={"type": "string"}, default={}
        ),
        body=field("string", "Body", "Text to send, such as JSON.", format="textarea", default=""),
    )

    def __init__(self, connections: Sequence[Connection]) -> None:
        self.connections = connections
        self.hosts = ", ".join(str(connection.options.get("url")) for connection in connections)
        self.description = f"Makes an HTTP request to one of these hosts, adding its credentials: {self.hosts}"

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        url, kind = http.parse_url(args["url"]), KINDS[args["method"]]
        self._connection(url)
        _headers(args)
        if kind == Kind.READ and args["body"]:
            raise ToolError(f"A {args['method']} request has no body.")
        return Inspection(Facts.of(kind, targets=[] if kind == Kind.READ else [url.host]) | host_contacted(str(url)))

    def destination(self, args: Args) -> Destination:
        return destinations.of_connection(self._connection(http.parse_url(args["url"])))

    def run(self, args: Args, grant: Grant) -> Any:
        method, url = args["method"], http.parse_url(args["url"])
        reads = KINDS[method] == Kind.READ
        headers = _headers(args) | http.credential_header(self._connection(url))
        for _ in range(MAX_REDIRECTS + 1):
            reply = http.request(method, url, headers, args["body"])
            # A write has been made by now, and was approved for one address only.
            if not (reads and reply.status in REDIRECTS and "location" in reply.headers):
                _check_status(url, reply, reads)
                return _result(url, reply)
            previous, url = url, self._redirect(url, reply.headers["location"])
            headers = headers if http.origin(url) == http.origin(previous) else {}
        raise ToolError(f"{args['url']} redirects more than {MAX_REDIRECTS} times.")

    def _redirect(self, url: URL, location: str) -> URL:
        try:
            target = http.parse_url(urljoin(str(url), location))
            self._connection(target)
        except (ToolError, ValueError) as error:
            raise ToolError(f"{url} redirects to an address that was not followed. {error}") from None
        return target

    def _connection(self, url: URL) -> Connection:
        for connection in self.connections:
            with suppress(ToolError):  # One mistyped host must not block the others.
                if http.origin(http.listed_url(connection)) == http.origin(url):
                    return connection
        raise ToolError(
            f"{url.scheme}://{url.netloc.decode()} is not among the hosts an admin has listed: {self.hosts}"
        )


def _headers(args: Args) -> dict[str, str]:
    headers = {name.lower(): value.strip() for name, value in args["headers"].items()}
    for name, value in headers.items():
        if RESERVED_HEADER.fullmatch(name.replace("_", "-")):
            raise ToolError(f"The {name} header cannot be set.")
        if not re.fullmatch(r"[a-z0-9_.-]+", name) or not (value.isascii() and value.isprintable()):
            raise ToolError(f"The header {name!r} must be one line of ASCII.")
    if args["body"].lstrip().startswith(("{", "[")):
        headers.setdefault("content-type", "application/json")
    return headers


def _check_status(url: URL, reply: http.Reply, reads: bool) -> None:
    if reply.status < 400:
        return
    message = f"{url.host} answered with status {reply.status}. {(_text(reply) or '')[:1000]}".strip()
    wait = _retry_after(reply.headers.get("retry-after", ""))
    # A proxy that has given up on the server behind it may answer with any of these, and add Retry-After.
    is_inconclusive = reply.status in (408, 499) or (reply.status >= 500 and reply.status not in (501, 505))
    if reply.status == 429 or (is_inconclusive and reads):
        raise TransientError(message, wait)
    raise NoAnswer(f"The request may have taken effect: {message}") if is_inconclusive else ToolError(message)


def _retry_after(value: str) -> float | None:
    try:
        wait = float(value) if value.isdecimal() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError, OverflowError):
        return None
    return min(max(wait, 0), MAX_RETRY_SECONDS)


def _result(url: URL, reply: http.Reply) -> dict[str, Any]:
    body: Any = _text(reply)
    if body is None:
        body = f"({len(reply.content):,} bytes that are not text)"
    elif "json" in reply.headers.get("content-type", "") and not reply.truncated:
        with suppress(ValueError, RecursionError):
            body = json.loads(body, parse_constant=str)
    headers = {name: value for name, value in reply.headers.items() if name != "set-cookie"}
    return {"status": reply.status, "url": str(url), "headers": headers, "body": body, "truncated": reply.truncated}


def _text(reply: http.Reply) -> str | None:
    try:
        text = reply.content.decode(reply.encoding, errors="replace")
    except (LookupError, UnicodeError):
        text = reply.content.decode(errors="replace")
    return None if "\0" in text else text.removeprefix("\ufeff")
