import json

import pytest

from taskagent.accounts.tokens import issue_token


@pytest.fixture
def api(client, rules):
    """GET, or POST when there is a body. Text is sent as it is."""

    def call(account, path, body=None):
        headers = {"Authorization": f"Bearer {issue_token(account)}"} if account else {}
        if body is None:
            return client.get(f"/api/v1{path}", headers=headers)
        content = body if isinstance(body, str) else json.dumps(body)
        return client.post(f"/api/v1{path}", content, "application/json", headers=headers)

    return call
