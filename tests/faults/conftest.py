import pytest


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
