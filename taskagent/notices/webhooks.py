"""Notices that are posted to a person's own address. No error quotes that address, which is a secret, or the answer."""

import base64
import hmac
import json
import secrets
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from html import escape
from ipaddress import IPv6Address, ip_address, ip_network
from itertools import groupby
from typing import Any

import anyio
import httpx2
from django.utils.translation import gettext as _

from taskagent.accounts.models import Account
from taskagent.lanes import waiting
from taskagent.notices.content import rest_of, sole_task
from taskagent.notices.models import Notice
from taskagent.tools.connections.http import parse_url
from taskagent.tools.errors import NoAnswer, ToolError, TransientError
from taskagent.tools.portal import portal

SECRET_PREFIX = "whsec_"
TIMEOUT_SECONDS = 15.0
GLOBAL_UNICAST = ip_network("2000::/3")  # leaves out the ranges that map or translate to IPv4


def send_signed(notice: Notice) -> None:
    """Posts the notice as JSON, signed by the Standard Webhooks scheme."""
    credentials = _credentials_for(notice)
    data = {"recipient": notice.account.name, **notice.data}
    body = json.dumps({"type": notice.type, "timestamp": notice.created_at.isoformat(), "data": data}).encode()
    key, now = f"msg_{notice.key.hex}", str(int(time.time()))
    signed = signature(credentials["secret"], key, now, body)
    headers = {"webhook-id": key, "webhook-timestamp": now, "webhook-signature": signed}
    post(notice.account, credentials["url"], body, headers)


def send_to_slack(notice: Notice) -> None:
    """Posts the notice to Slack. Others' words go only in plain_text, which makes no mention or link."""
    message = {"text": notice.data["title"], "blocks": list(_blocks(notice.data)), "unfurl_links": False}
    post(notice.account, _credentials_for(notice)["url"], json.dumps(message).encode(), {})


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signature(secret: str, key: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(
        base64.b64decode(secret.removeprefix(SECRET_PREFIX)), f"{key}.{timestamp}.".encode() + body, "sha256"
    )
    return f"v1,{base64.b64encode(digest).decode()}"


def post(account: Account, address: str, body: bytes, headers: Mapping[str, str]) -> None:
    url = parse_address(address)
    try:
        with waiting():
            status = portal().call(_exchange, url, resolve(url, account), body, headers)
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        if "SSL" in str(error) or "certificate" in str(error):
            raise TransientError(_("No secure connection could be made. Check the receiver's certificate.")) from None
        raise TransientError(_("The receiver cannot be reached.")) from None
    except (httpx2.RequestError, TimeoutError):
        raise NoAnswer(_("The receiver gave no answer within %d seconds.") % TIMEOUT_SECONDS) from None
    if 300 <= status < 400:
        raise ToolError(_("The receiver answered with a redirect (%d), which is not followed.") % status)
    if status >= 400:
        fault = TransientError if status in (408, 429) or status >= 500 else ToolError
        raise fault(_("The receiver answered with status %d.") % status)


def parse_address(text: str) -> httpx2.URL:
    try:
        return parse_url(text)
    except ToolError:  # whose message quotes the address
        raise ToolError(_("Give an address like https://example.com/hook, with no user name in it.")) from None


def resolve(url: httpx2.URL, account: Account) -> list[str]:
    """The host's IP addresses. Only admins may name the server's own network.

    Connect to these and not to the name, which could resolve to something else the next time.
    """
    try:
        found = socket.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise TransientError(_("The host's name was not found.")) from None
    addresses = list(dict.fromkeys(str(address[0]) for *_kind, address in found))
    if not account.is_admin and not all(is_public(address) and not _is_ours(address) for address in addresses):
        raise ToolError(_("This address is on a private network or on the server itself. Only admins may use those."))
    return addresses


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address not in GLOBAL_UNICAST or address.sixtofour or address.teredo):
        return False
    return address.is_global and not address.is_multicast


def _blocks(data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    rest, actions = rest_of(data), data.get("actions", [])
    if actions:
        yield _link(task["url"] if (task := sole_task(data)) else rest["more_url"], data["title"])
    elif "preferences" in data:
        yield _link(data["preferences_url"], data["title"])
        yield from map(_plain, data["preferences"])
    elif "task" not in data:
        yield _plain(data["title"])
    for goal, together in groupby(actions, lambda action: action["task"]["goal"]):
        yield _plain(goal)
        for action in together:
            concerns = (f"{_('Concern:')} {one['text']}" for one in action.get("concerns", []))
            yield from (_link(action["url"], action["label"]), _plain("\n".join([action["summary"], *concerns])))
    if rest["more"]:
        yield _link(rest["more_url"], _("and %d more") % rest["more"])
    for ending in [data] if "result" in data else data.get("endings", []):
        yield _link(ending["task"]["url"], ending["title"])
        yield from (_plain(text) for text in (ending["task"]["goal"], ending["result"]) if text)
    if rest["more_ended"]:
        yield _link(rest["more_ended_url"], _("and %d more") % rest["more_ended"])


def _plain(text: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": "plain_text", "text": escape(text, quote=False), "emoji": False}}


def _link(url: str, own_words: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": "mrkdwn", "text": f"*<{url}|{own_words}>*", "verbatim": True}}


def _credentials_for(notice: Notice) -> dict[str, str]:
    if not (hook := notice.account.webhooks.filter(channel=notice.channel).first()):
        raise ToolError(_("This channel has no address."))
    try:
        return hook.credentials()
    except ToolError:
        raise ToolError(_("The address was saved under another secret key. Enter it again.")) from None


async def _exchange(url: httpx2.URL, hosts: Sequence[str], body: bytes, headers: Mapping[str, str]) -> int:
    headers = {"host": url.netloc.decode(), "user-agent": "taskagent", "content-type": "application/json", **headers}
    timeout, by_name = httpx2.Timeout(None, connect=TIMEOUT_SECONDS / 3), {"sni_hostname": url.raw_host.decode()}

    async def post_to(host: str) -> int:
        async with client.stream("POST", url.copy_with(host=host), content=body, extensions=by_name) as response:
            return response.status_code

    with anyio.fail_after(TIMEOUT_SECONDS):
        async with httpx2.AsyncClient(timeout=timeout, trust_env=False, headers=headers) as client:
            for host in hosts[:-1]:
                with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                    return await post_to(host)
            return await post_to(hosts[-1])


def _is_ours(address: str) -> bool:
    """Whether it is one of the server's own, found by binding to it. Even a public one gets round the firewall."""
    with suppress(OSError), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
        trial.bind((address, 0))
        return True
    return False
