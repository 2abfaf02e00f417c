from datetime import timedelta

from django.utils import timezone

from taskagent.accounts.models import Token
from taskagent.accounts.tokens import find_token, issue_token

URL = "/settings/tokens"


def for_agent(browser, name="bot", **more):
    return browser.post(f"{URL}/new-for-agent", {"label": "Nightly", "name": name, **more})


def test_a_token_is_shown_once_used_and_revoked(client, as_operator, operator, shown):
    made = as_operator.post(f"{URL}/new", {"label": "Laptop"})
    secret = shown(made)
    listing = as_operator.get(URL).text
    assert secret not in f"{listing} {dict(as_operator.session)} {made.cookies} {list(Token.objects.values())}"
    assert "Never used" in listing
    headers = {"Authorization": f"Bearer {secret}"}
    assert client.get("/api/v1/actions", headers=headers).status_code == 200
    assert "Last used" in as_operator.get(URL).text
    as_operator.post(f"{URL}/{operator.tokens.get().pk}/revoke")
    assert client.get("/api/v1/actions", headers=headers).status_code == 401


def test_use_is_noted_only_now_and_then(robot, django_assert_num_queries):
    find_token(secret := issue_token(robot))
    with django_assert_num_queries(1):
        find_token(secret)
    Token.objects.update(last_used_at=(earlier := timezone.now() - timedelta(minutes=6)))
    find_token(secret)
    assert Token.objects.get().last_used_at > earlier


def test_operators_manage_their_own_and_admins_all(as_admin, as_operator, teammate):
    token = find_token(issue_token(teammate, "Her laptop"))
    assert "Her laptop" not in as_operator.get(URL).text
    assert "Her laptop" in as_admin.get(URL).text
    assert as_operator.post(f"{URL}/{token.pk}/revoke").status_code == 404
    as_admin.post(f"{URL}/{token.pk}/revoke")
    assert not Token.objects.exists()


def test_an_operator_owns_the_agent_tokens_that_they_make(as_operator, operator, teammate, shown):
    first, second = (find_token(shown(for_agent(as_operator, owner=teammate.pk))) for _ in range(2))
    assert (first.account.role, first.requester, second.account) == ("agent", operator, first.account)


def test_an_admin_chooses_any_owner_or_none(as_admin, operator, robot, shown):
    assert find_token(shown(for_agent(as_admin, "robot", owner=operator.pk))).requester == operator
    assert find_token(shown(for_agent(as_admin, "robot"))).requester == robot
    assert "is taken" in for_agent(as_admin, "otto").text


def test_an_operator_cannot_make_a_token_for_anothers_account(as_admin, as_operator, teammate, robot):
    assert "not yours" in for_agent(as_operator, "robot").text
    assert "is taken" in for_agent(as_operator, "Robot").text
    assert "is taken" in for_agent(as_operator, "ada").text
    assert not Token.objects.exists()
    for_agent(as_operator)
    for_agent(as_admin, owner=teammate.pk)
    Token.objects.all().delete()
    assert "not yours" in for_agent(as_operator).text
