"""Real servers that some tests need. `.ci/run` starts them and names them in the environment."""

import os
import uuid
from urllib.parse import urlsplit

import psycopg
import pytest
import redis

SERVICES = {"postgres_url": "TEST_POSTGRES_URL", "redis_url": "TEST_REDIS_URL"}


def service_url(fixture):
    return os.environ.get(SERVICES[fixture]) or pytest.skip(f"Set {SERVICES[fixture]} to a scratch server to run this.")


@pytest.fixture
def postgres_url():
    """A new, empty database."""
    server, name = service_url("postgres_url"), f"scratch_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    yield urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def redis_url(worker_id):
    """An empty database. Each process of the test run has its own."""
    number = int(worker_id.removeprefix("gw").replace("master", "0")) % 16
    url = urlsplit(service_url("redis_url"))._replace(path=f"/{number}").geturl()
    with redis.Redis.from_url(url) as client:
        client.flushdb()
    return url


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every service and a browser, so a skip there means that something was not set up."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report
