"""One POST to a person's webhook. Errors quote neither the address, which is a secret, nor the answer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import anyio
import httpx2
from django.utils.translation import gettext as _

from taskagent.accounts.models import Account
from taskagent.notices import addresses
from taskagent.notices.models import Notice
from taskagent.tools.errors import NoAnswer, PassingFault, ToolError
from taskagent.tools.portal import portal

SECONDS = 15.0


def credentials_for(notice: Notice) -> dict[str, str]:
    if not (hook := notice.account.webhooks.filter(channel=notice.channel).first()):
        raise ToolError(_("This channel has no address."))
    try:
        return hook.credentials()
    except ToolError:
        raise ToolError(_("The address was saved under another secret key. Enter it again.")) from None


def post(account: Account, address: str, body: bytes, headers: Mapping[str, str]) -> None:
    url = addresses.parse(address)
    try:
        status = portal().call(_exchange, url, addresses.resolve(url, account), body, headers)
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        if "SSL" in str(error) or "certificate" in str(error):
            raise PassingFault(_("No secure connection could be made. Check the receiver's certificate.")) from None
        raise PassingFault(_("The receiver cannot be reached.")) from None
    except (httpx2.RequestError, TimeoutError):
        raise NoAnswer(_("The receiver gave no answer within %d seconds.") % SECONDS) from None
    if 300 <= status < 400:
        raise ToolError(_("The receiver answered with a redirect (%d), which is not followed.") % status)
    if status >= 400:
        fault = PassingFault if status in (408, 429) or status >= 500 else ToolError
        raise fault(_("The receiver answered with status %d.") % status)


async def _exchange(url: httpx2.URL, hosts: Sequence[str], body: bytes, headers: Mapping[str, str]) -> int:
    headers = {"host": url.netloc.decode(), "user-agent": "taskagent", "content-type": "application/json", **headers}
    timeout, by_name = httpx2.Timeout(None, connect=SECONDS / 3), {"sni_hostname": url.raw_host.decode()}

    async def post_to(host: str) -> int:
        async with client.stream("POST", url.copy_with(host=host), content=body, extensions=by_name) as response:
            return response.status_code

    with anyio.fail_after(SECONDS):
        async with httpx2.AsyncClient(timeout=timeout, trust_env=False, headers=headers) as client:
            for host in hosts[:-1]:
                with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                    return await post_to(host)
            return await post_to(hosts[-1])
