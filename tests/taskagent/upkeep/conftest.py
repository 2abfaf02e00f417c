"""A restore replaces tables, so these tests use databases of their own, with real migrations."""

import shutil

import dj_database_url
import pytest
from django.conf import settings as django_settings
from django.contrib.contenttypes.models import ContentType
from django.db import connections
from django.db.utils import ConnectionHandler

from taskagent.prepare import upgrade


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    return tmp_path_factory.mktemp("template") / "taskagent.sqlite3"


@pytest.fixture
def move_to(request, settings, tmp_path, django_db_blocker):
    """Points this process at another, empty installation."""
    settings.MIGRATION_MODULES = {}
    original = connections["default"]

    def move_to(name, engine="sqlite"):
        settings.HOME = tmp_path / name
        settings.WORKSPACE = settings.HOME / "workspace"
        settings.WORKSPACE.mkdir(parents=True, exist_ok=True)
        settings.HOME.chmod(0o700)
        settings.SECRET_KEY = f"the key of {name}"
        (settings.HOME / "secret.key").write_text(settings.SECRET_KEY)
        url = f"sqlite:///{settings.HOME}/taskagent.sqlite3"
        database = dj_database_url.parse(url if engine == "sqlite" else request.getfixturevalue("postgres_url"))
        if engine == "sqlite":
            database["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "init_command": "PRAGMA journal_mode=WAL"}
        if connections["default"] is not original:
            connections["default"].close()
        connections["default"] = ConnectionHandler({"default": database})["default"]
        return settings.HOME

    with django_db_blocker.unblock():
        yield move_to
        connections["default"].close()
    connections["default"] = original
    ContentType.objects.clear_cache()


@pytest.fixture
def db(move_to, template):
    """A prepared installation, in the usual `home`. The shared fixtures, such as `task`, put their rows here."""
    move_to("home")
    path = django_settings.HOME / "taskagent.sqlite3"
    if template.exists():
        shutil.copy(template, path)
    else:
        upgrade()
        connections["default"].close()
        shutil.copy(path, template)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.zip"
