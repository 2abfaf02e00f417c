from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from taskagent.accounts import throttle
from taskagent.accounts.links import issue_link
from taskagent.accounts.models import FailedSignIn
from taskagent.pages.people.account import ARRIVED_BY_LINK

URL = "/settings/account"
PASSWORD = {"change": "password"}


def test_a_new_password_ends_the_other_sessions(client, as_operator, operator, old, new, signs_in):
    client.force_login(operator)
    assert "not your current" in client.post(URL, PASSWORD | new | {"current": "a guess"}).text
    assert "too common" in client.post(URL, PASSWORD | dict.fromkeys(new, "password123") | {"current": old}).text
    client.post(URL, PASSWORD | new | {"current": old})
    assert [browser.get(URL).status_code for browser in (client, as_operator)] == [200, 302]
    assert signs_in("otto", new["password"])


def test_a_new_email_needs_the_password(as_operator, old):
    change = {"change": "email", "email": "otto@example.com"}
    assert "required" in as_operator.post(URL, change).text
    assert "otto@example.com" not in as_operator.get(URL).text
    assert "otto@example.com" in as_operator.post(URL, change | {"current": old}, follow=True).text


def test_guessing_the_current_password_is_throttled(as_operator, old, new):
    for _ in range(throttle.PER_NAME):
        as_operator.post(URL, PASSWORD | new | {"current": "a guess"})
    assert "Too many" in as_operator.post(URL, PASSWORD | new | {"current": old}).text


def test_login_rescues_a_throttled_admin(client, new, signs_in):
    for name in ("ada", "someone"):
        FailedSignIn.objects.bulk_create(FailedSignIn(name=name, address="127.0.0.1") for _ in range(60))
    call_command("login", "ada", stdout=(printed := StringIO()))
    assert client.post(printed.getvalue().strip()).url == URL
    client.post(URL, PASSWORD | new)
    assert signs_in("ada", new["password"])
    assert "Current password" in client.get(URL).text


@pytest.mark.parametrize(("name", "cause"), [("nobody", "The admins are: ada"), ("robot", "cannot sign in")])
def test_login_says_why_it_cannot_help(robot, name, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("login", name)


def test_a_link_vouches_only_for_its_own_browser_and_for_a_while(as_operator, operator):
    (browser := Client()).post(issue_link(operator))
    assert "Current password" not in browser.get(URL).text
    assert "Current password" in as_operator.get(URL).text
    session = browser.session
    session[ARRIVED_BY_LINK] -= 3601
    session.save()
    assert "Current password" in browser.get(URL).text
