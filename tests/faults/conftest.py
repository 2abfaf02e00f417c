from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.faults.backends import Postgres, Redis
from tests.faults.cluster import LEASE_SECONDS, Cluster
from tests.server import Server


@pytest.fixture(params=["one machine", "many machines"])
def site(request, server, model, ledger):
    """A server with short leases. `site.boot()` starts all of its processes."""
    server.env |= model.environment | {"TASKAGENT_LEASE_SECONDS": "3"}
    is_many = request.param == "many machines"
    if is_many:
        server.env["DATABASE_URL"] = request.getfixturevalue("postgres_url")
        server.env["REDIS_URL"] = request.getfixturevalue("redis_url")

    def boot():
        if is_many:
            server.spawn("worker")
        server.start()

    server.boot = boot
    boot()
    yield server
    server.kill()


@pytest.fixture
def cluster(home, model, ledger):
    """Its web processes are up, and it has no worker yet."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))  # the postgres user cannot enter pytest's own
        postgres, redis = Postgres(folder), Redis(folder)
        for backend in (postgres, redis):
            backend.start()
            stack.callback(backend.stop)
        webs = [stack.enter_context(Server(home)) for _ in range(2)]
        cluster = Cluster(webs, postgres, redis, ledger)
        for web in webs:
            web.env |= model.environment | {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
            web.env["TASKAGENT_LEASE_SECONDS"] = str(LEASE_SECONDS)
            web.tokens = cluster.site.tokens
            cluster.start_web(web)
        cluster.site.token("operator")
        yield cluster
        for worker in list(cluster.workers):
            cluster.kill(worker)
