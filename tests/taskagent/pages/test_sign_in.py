from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from taskagent.accounts import throttle
from taskagent.accounts.links import issue_link
from taskagent.accounts.models import FailedSignIn

PASSWORD = "a long enough password"


@pytest.fixture
def attempt(client, operator, robot):
    for account in (operator, robot):
        account.set_password(PASSWORD)
        account.save()
    return lambda name="otto", password=PASSWORD, **more: client.post(
        "/sign-in", {"username": name, "password": password, **more}
    )


def test_signing_in_and_out(client, attempt):
    assert attempt(next="/rules").url == "/rules"
    assert client.get("/", follow=True).redirect_chain == [("/inbox", 302)]
    client.post("/sign-out")
    assert client.get("/inbox").status_code == 302


def test_next_cannot_lead_to_another_site(attempt):
    assert attempt(next="https://example.com/").url == "/"


def test_agents_cannot_sign_in(client, attempt, robot):
    assert "cannot sign in" in attempt("robot").text
    assert client.post(issue_link(robot)).status_code == 410


def test_a_name_is_throttled_for_a_while(attempt):
    for _ in range(throttle.PER_NAME):
        assert "is wrong" in attempt(password="guess").text
    assert "Too many failed attempts" in attempt().text
    FailedSignIn.objects.update(at=timezone.now() - timedelta(minutes=throttle.MINUTES + 1))
    assert attempt().status_code == 302


def test_an_address_is_throttled_across_names(attempt):
    FailedSignIn.objects.bulk_create(FailedSignIn(name=n, address="127.0.0.1") for n in range(throttle.PER_ADDRESS))
    assert "Too many failed attempts" in attempt().text


def test_a_link_survives_being_looked_at_and_works_once(client, admin):
    link = issue_link(admin)
    assert "ada" in client.get(link).text
    assert client.post(link).url == "/"
    assert client.get("/inbox").status_code == 200
    assert Client().post(link).status_code == 410


def test_failures_have_pages_of_their_own(client):
    assert "The form has expired" in Client(enforce_csrf_checks=True).post("/sign-in").text
    assert "Nothing here" in client.get("/nowhere").text
    assert "script-src 'self'" in client.get("/sign-in")["Content-Security-Policy"]
