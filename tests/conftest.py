import gc
import os

import pytest
from django.core.management import call_command
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

pytest_plugins = [
    "tests.server",
    "tests.hosted",
    "tests.interrupting",
    "tests.ledger",
    "tests.mail",
    "tests.postgres",
    "tests.scripted",
    "tests.services",
    "tests.wages",
]

hypothesis_settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
hypothesis_settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--machine-runs", type=int, default=12, help="How many histories a state machine tries.")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests of processes spend much of their time waiting."""
    return (os.cpu_count() or 1) + 1


def pytest_configure():
    """At the usual threshold, the collector walks every imported module again and again."""
    gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Tests of processes go first, so that others fill the time in which they wait, and the run ends on short ones."""
    from tests.server import PROCESS_FIXTURES

    yield
    items.sort(key=lambda item: PROCESS_FIXTURES.isdisjoint(item.fixturenames))
    gc.freeze()


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """As in a new installation, the tables are made from the models, and the migrations are only recorded."""
    with django_db_blocker.unblock():
        call_command("migrate", fake=True, verbosity=0, skip_checks=True)


@pytest.fixture(scope="session", autouse=True)
def quick_flush():
    """After a test that commits, Django truncates every table and makes its permissions anew: a sixth of the time."""
    from django.db import connection, transaction
    from django.test import TransactionTestCase

    def empty_tables(_):
        tables = set(connection.introspection.django_table_names()) - {"auth_permission", "django_content_type"}
        with transaction.atomic(), connection.cursor() as cursor:
            for table in sorted(tables):
                cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", empty_tables)
        yield


@pytest.fixture(autouse=True)
def no_certificates(request, monkeypatch, tmp_path):
    """Each new HTTP client would parse the system's bundle, which loopback servers have no use for."""
    if not any(marker.name.startswith("real_") for marker in request.node.iter_markers()):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture(autouse=True)
def no_tokens_seen(monkeypatch):
    """A process goes on masking the OAuth tokens that it has read, which would reach into later tests."""
    monkeypatch.setattr("taskagent.tools.mcp.oauth._seen", {})


@pytest.fixture(autouse=True)
def no_probe(request, monkeypatch):
    """/healthz and `doctor` write from another thread, which would wait for the transaction around the test."""
    if "transactional_db" not in request.fixturenames:
        monkeypatch.setattr("taskagent.ops.health.WriteProbe._try_write", lambda _: None)


@pytest.fixture(autouse=True)
def home(settings, tmp_path):
    """Each test has a data folder of its own."""
    settings.HOME = tmp_path / "home"
    settings.WORKSPACE = settings.HOME / "workspace"
    settings.WORKSPACE.mkdir(parents=True)
    return settings.HOME


def make_account(name, role):
    from taskagent.accounts.people import ensure_account

    return ensure_account(name, role)


@pytest.fixture
def admin(db):
    return make_account("ada", "admin")


@pytest.fixture
def operator(db):
    return make_account("otto", "operator")


@pytest.fixture
def teammate(db):
    return make_account("tess", "operator")


@pytest.fixture
def robot(db):
    return make_account("robot", "agent")


@pytest.fixture
def task(operator):
    """A bare task that no worker will pick up."""
    from taskagent.tasks.models import Agent, Task

    people = {"requester": operator, "submitter": operator}
    return Task.objects.create(goal="A goal", agent=Agent.default(), driver="model", max_steps=100, **people)


@pytest.fixture(scope="session")
def shipped_rows():
    return {}


@pytest.fixture
def allowed(rules):
    """The only rule allows every call."""
    from approvals.models import Rule

    Rule.objects.all().delete()
    Rule.objects.create(name="Anything goes", tool="*", effect="allow", position=10)


@pytest.fixture
def rules(db, shipped_rows):
    """The shipped rules. Installing them takes a hundred queries, so later tests get the rows that the first got."""
    from approvals.models import Rule, RuleVersion
    from approvals.rules.editing import install_shipped_rules

    if Rule.objects.exists():
        install_shipped_rules()
    elif shipped_rows:
        for model, rows in shipped_rows.items():
            model.objects.bulk_create(model(**row) for row in rows)
    else:
        install_shipped_rules()
        shipped_rows.update({model: list(model.objects.values()) for model in (Rule, RuleVersion)})
