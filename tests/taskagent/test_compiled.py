from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from taskagent.accounts.models import Account, Token
from taskagent.accounts.people import ensure_account
from taskagent.accounts.tokens import issue_token
from taskagent.compiled import compiled


@compiled
def tokens(label, *names):
    return Token.objects.filter(account__name__in=names, label=label, account__is_active=True).select_related("account")


@pytest.fixture
def people(db):
    for name in ("ann", "bob", "cy"):
        issue_token(ensure_account(name, "operator"), "100% 'mine'")


def test_each_run_has_its_own_arguments_and_fresh_rows(people):
    def holders(*arguments):
        return sorted(token.account.name for token in tokens(*arguments))

    assert holders("100% 'mine'", "ann") == ["ann"]
    assert holders("100% 'mine'", "bob") == ["bob"]
    assert holders("100% 'mine'", "cy", "ann") == ["ann", "cy"]
    assert holders("' OR ''='", "ann") == []
    Account.objects.filter(name="ann").update(is_active=False)
    assert holders("100% 'mine'", "ann") == []


def test_rows_are_those_that_the_orm_gives(people, django_assert_num_queries):
    expected = Token.objects.select_related("account").get(account__name="bob")
    with django_assert_num_queries(1):
        (found,) = tokens("100% 'mine'", "bob")
        assert (found, found.created_at, found.account.role) == (expected, expected.created_at, expected.account.role)


@pytest.mark.django_db(transaction=True)
def test_each_thread_uses_its_own_connection(people):
    def look(name):
        try:
            return tokens("100% 'mine'", name)[0].account.name
        finally:
            connection.close()

    names = ["ann", "bob", "cy"] * 5
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(look, names)) == names
