import pytest
from django.test import Client
from django.utils import timezone

from taskagent.accounts.links import issue_link
from taskagent.accounts.models import Account, Group, Link
from taskagent.accounts.tokens import find_token, issue_token, make_agent_token

PEOPLE = "/settings/people"


@pytest.fixture
def invite(as_admin):
    return lambda name="ann", role="operator": as_admin.post(f"{PEOPLE}/invite", {"name": name, "role": role})


@pytest.fixture
def change(as_admin):
    def post(name, change):
        return as_admin.post(f"{PEOPLE}/{Account.objects.get(name=name).pk}/change", {"change": change}, follow=True)

    return post


def test_the_list_takes_few_queries(as_admin, invite, django_assert_max_num_queries):
    for number in range(15):
        invite(f"person{number}")
    with django_assert_max_num_queries(10):
        assert as_admin.get(PEOPLE).text.count("Invited") == 15


def test_an_invitation_is_accepted_once(client, as_admin, invite, shown, new, signs_in):
    link = shown(invite(role="admin"))
    assert link not in as_admin.get(PEOPLE).text
    assert "ada has invited you" in client.get(link).text
    assert "too short" in client.post(link, {"password": "x7!", "again": "x7!"}).text
    assert "differ" in client.post(link, new | {"again": "something else"}).text
    assert client.post(link, new).url == "/"
    assert "Invited" not in client.get(PEOPLE).text
    assert signs_in("ann", new["password"])
    assert Client().post(link, new).status_code == 410


def test_an_invitation_expires_and_is_renewed_or_withdrawn(client, as_admin, invite, change, shown):
    first = shown(invite())
    second = shown(change("ann", "renew"))
    assert [client.get(link).status_code for link in (first, second)] == [410, 200]
    Link.objects.update(expires_at=timezone.now())
    assert client.get(second).status_code == 410
    assert "Invitation expired" in as_admin.get(PEOPLE).text
    third = shown(change("ann", "renew"))
    change("ann", "withdraw")
    assert client.get(third).status_code == 410
    assert shown(invite())


def test_someone_who_has_joined_cannot_be_withdrawn(change):
    assert "no open invitation" in change("otto", "withdraw").text
    assert change("otto", "promote").status_code == 400


def test_bad_invitations_are_refused(invite):
    invite("Émile")
    assert "is taken" in invite("OTTO").text
    assert "is taken" in invite("émile").text
    assert "no spaces" in invite("Ann Lee").text
    assert "valid choice" in invite(role="agent").text
    assert Account.objects.count() == 3


def test_an_admin_sets_a_role_and_an_email(as_admin, as_operator, operator, robot):
    as_admin.post(f"{PEOPLE}/{operator.pk}", {"role": "admin", "email": "otto@example.com"})
    assert "otto@example.com" in as_operator.get(PEOPLE).text
    assert "stays an agent" in as_admin.post(f"{PEOPLE}/{robot.pk}", {"role": "admin"}).text


def test_the_last_admin_stays(as_admin, admin, operator, invite, change):
    invite(role="admin")
    assert "last admin" in as_admin.post(f"{PEOPLE}/{admin.pk}", {"role": "operator"}).text
    assert "last admin" in change("ada", "deactivate").text
    as_admin.post(f"{PEOPLE}/{operator.pk}", {"role": "admin"})
    assert as_admin.post(f"{PEOPLE}/{admin.pk}", {"role": "operator"}).url == "/settings/account"


def test_reactivating_revives_nothing_that_deactivating_ended(client, as_operator, operator, change, signs_in, old):
    link, tokens = issue_link(operator), [issue_token(operator), make_agent_token(operator, "CI", "bot", operator)]
    change("otto", "deactivate")
    assert not signs_in("otto", old)
    change("otto", "reactivate")
    assert as_operator.get("/inbox").status_code == 302
    assert client.get(link).status_code == 410
    assert not any(map(find_token, tokens))
    assert signs_in("otto", old)


def test_an_admins_link_resets_a_password(client, as_operator, robot, change, shown, new, old, signs_in):
    link = shown(change("otto", "reset"))
    assert signs_in("otto", old)
    client.post(link, new)
    assert [browser.get("/inbox").status_code for browser in (client, as_operator)] == [200, 302]
    assert not signs_in("otto", old)
    assert "cannot sign in" in change("robot", "reset").text


def test_groups_are_made_edited_and_deleted(as_admin, admin, operator, robot):
    as_admin.post(f"{PEOPLE}/groups/new", {"name": "R&D <b>", "members": [operator.pk]})
    group = operator.groups.get()
    assert "R&amp;D &lt;b&gt;" in as_admin.get(PEOPLE).text
    assert "is taken" in as_admin.post(f"{PEOPLE}/groups/new", {"name": "r&d <B>"}).text
    url = f"{PEOPLE}/groups/{group.pk}"
    assert "valid choice" in as_admin.post(url, {"name": "Finance", "members": [robot.pk]}).text
    as_admin.post(url, {"name": "Finance", "members": [admin.pk]})
    assert list(Group.objects.values_list("name", "members")) == [("Finance", admin.pk)]
    as_admin.post(f"{url}/delete")
    assert not Group.objects.exists()
