"""Where a person may have the server post. Only admins may name the server's own network."""

import socket
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network

from django.utils.translation import gettext as _
from httpx2 import URL

from taskagent.accounts.models import Account
from taskagent.tools.connections.http import parse_url
from taskagent.tools.errors import PassingFault, ToolError

GLOBAL_UNICAST = ip_network("2000::/3")  # leaves out the ranges that map or translate to IPv4


def parse(text: str) -> URL:
    try:
        return parse_url(text)
    except ToolError:  # whose message quotes the address
        raise ToolError(_("Give an address like https://example.com/hook, with no user name in it.")) from None


def resolve(url: URL, account: Account) -> list[str]:
    """Connect to these and not to the name, which could resolve to something else the next time."""
    try:
        found = socket.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise PassingFault(_("The host's name was not found.")) from None
    addresses = list(dict.fromkeys(str(address[0]) for *_kind, address in found))
    if not account.is_admin and not all(is_public(address) and not _is_ours(address) for address in addresses):
        raise ToolError(_("This address is on a private network or on the server itself. Only admins may use those."))
    return addresses


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address not in GLOBAL_UNICAST or address.sixtofour or address.teredo):
        return False
    return address.is_global and not address.is_multicast


def _is_ours(address: str) -> bool:
    """The server's public address gets round its firewall too. Only its own addresses can be bound to."""
    with suppress(OSError), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
        trial.bind((address, 0))
        return True
    return False
