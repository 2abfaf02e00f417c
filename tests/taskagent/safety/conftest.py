import pytest

from tests.taskagent.safety.installation import furnished
from tests.taskagent.safety.tour import tour


@pytest.fixture(scope="package")
def installation(django_db_setup, django_db_blocker, tmp_path_factory):
    with django_db_blocker.unblock(), furnished(tmp_path_factory.mktemp("installation")) as site:
        yield site


@pytest.fixture(scope="package")
def responses(installation):
    return list(tour(installation))


@pytest.fixture
def home(installation):
    """In place of a data folder for each test."""
    return installation.home


@pytest.fixture
def site(installation, db):
    return installation
