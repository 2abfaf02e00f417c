import re
from urllib.parse import urlsplit

import pytest
from django.test import Client

OLD = "the old password"


@pytest.fixture(autouse=True)
def _passwords(admin, operator):
    for account in (admin, operator):
        account.set_password(OLD)
        account.save()


@pytest.fixture
def old():
    return OLD


@pytest.fixture
def new():
    """A new password, as a form sends it."""
    return {"password": "a brand new phrase", "again": "a brand new phrase"}


@pytest.fixture
def signs_in():
    return lambda name, password: Client().post("/sign-in", {"username": name, "password": password}).status_code == 302


@pytest.fixture
def shown():
    """The token, or the path of the link, that a page shows once."""

    def read(response):
        assert "no-store" in response["Cache-Control"]
        return urlsplit(re.search(r'id="secret" value="(.+?)"', response.text)[1]).path

    return read
