import asyncio
import threading
from dataclasses import replace

import mcp
import pytest

from approvals.models import DeclaredInverse, Override, Rule
from taskagent.accounts.tokens import issue_token
from taskagent.integrations.client import Client
from taskagent.integrations.gateway.server import Gateway
from taskagent.integrations.gateway.undos import run_approved, running_undos
from taskagent.integrations.gateway.upstream import Upstream, read_servers
from taskagent.tasks.models import Step
from taskagent.tasks.verbs.undo import undo
from tests.driving import approve
from tests.server import until


@pytest.fixture
def upstreams(ledger, home):
    """The ledger, and a server of the same name that keeps other books."""
    (server,) = read_servers(home / "mcp.json", [])
    both = Upstream([server]), Upstream([replace(server, env=(("BOOKS", "other"),))])
    yield both
    for upstream in both:
        upstream.close()


def test_a_gateway_runs_the_undos_of_its_own_server(
    live_server, transactional_db, rules, robot, operator, ledger, upstreams
):
    Rule.objects.create(name="Payments pass", tool="ledger__pay", effect="allow", position=0)
    Override.objects.create(tool="ledger__pay", treatment="write")
    args = {"number": "${{ result.receipt }}"}
    DeclaredInverse.objects.create(tool="ledger__pay", inverse_tool="ledger__close_invoice", args=args)
    client, (upstream, other) = Client(live_server.url, issue_token(robot)), upstreams

    async def pay():
        async with mcp.Client(Gateway(client, upstream, hold=60).mcp, mode="legacy") as agent:
            await agent.call_tool("ledger__pay", {"payee": "Acme Paper", "amount": 5})

    asyncio.run(pay())
    closing = approve(undo(Step.objects.get(), operator), operator)
    run_approved(client, other, threading.Event())
    assert ledger.calls("close_invoice") == []
    with running_undos(client, upstream):
        until(lambda: ledger.calls("close_invoice"))
    assert ledger.calls("close_invoice") == [{"number": "P-1001"}]
    assert Step.objects.get(pk=closing.pk).action.status == "succeeded"
