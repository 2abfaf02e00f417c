import re

import pytest

from approvals.models import AuditEntry
from taskagent.notices import subscriptions
from taskagent.notices.models import Subscription, Webhook

URL = "/settings/notifications"


def test_settings_are_saved(client, operator):
    assert client.get(URL).url.startswith("/sign-in")
    client.force_login(operator)
    client.post(URL, {"least_risk": "high", "endings": "on"})
    assert list(Subscription.objects.values_list("by_email", "least_risk", "endings")) == [(False, "high", True)]


def test_an_address_and_its_secret_are_never_shown_again(client, admin, receiver):
    client.force_login(admin)
    secret = re.search(r'value="(whsec_.+?)"', client.post(f"{URL}/webhook", {"address": receiver.url}).text)[1]
    receiver.status = 500
    page = client.post(f"{URL}/webhook/test", follow=True).text
    assert "answered with status 500" in page
    assert admin.notices.get().status == "failed"
    kept = page + client.get(f"{URL}/webhook").text + str([*Webhook.objects.values(), *AuditEntry.objects.values()])
    assert secret not in kept
    assert "a-fictional-key" not in kept
    client.post(f"{URL}/webhook/remove")
    assert not Webhook.objects.exists()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_an_operator_cannot_name_the_servers_network(client, operator, receiver, host):
    client.force_login(operator)
    page = client.post(f"{URL}/slack", {"address": receiver.url.replace("127.0.0.1", host)}).text
    assert "Only admins may use those" in page
    assert not Webhook.objects.exists()


@pytest.mark.parametrize("address", ["hooks", "ftp://127.0.0.1/", "http://ann:word@127.0.0.1/"])
def test_what_is_no_address_is_refused(client, admin, address):
    client.force_login(admin)
    assert "Give an address like" in client.post(f"{URL}/slack", {"address": address}).text


def test_tests_say_what_is_missing_and_are_limited(client, operator, teammate, monkeypatch):
    monkeypatch.setattr(subscriptions, "TESTS_A_MINUTE", 2)
    client.force_login(operator)
    assert "has no address" in client.post(f"{URL}/slack/test", follow=True).text
    client.post(f"{URL}/email/test")
    assert "2 tests a minute" in client.post(f"{URL}/email/test", follow=True).text
    assert client.post(f"{URL}/pigeon/test").status_code == client.get(f"{URL}/email").status_code == 404
    client.force_login(teammate)
    assert "Nothing has been sent yet" in client.get(URL).text
