import json
from itertools import count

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


class Caller:
    """One token's requests."""

    def __init__(self, client, secret):
        self.client, self.headers, self.keys = client, {"Authorization": f"Bearer {secret}"}, count()

    def get(self, path, **query):
        return self.client.get(f"/api/v1{path}", query, headers=self.headers)

    def post(self, path, **body):
        return self.client.post(f"/api/v1{path}", body, "application/json", headers=self.headers)

    def present(self, command="rm notes.txt", **body):
        call = {"key": f"call-{next(self.keys)}", "tool": "shell", "args": {"command": command}}
        answer = self.post("/actions", **call | body)
        assert answer.status_code == 200, answer.content
        return answer.json()

    def open(self, key="s", goal="Tidy up"):
        return self.post("/tasks", goal=goal, outside=True, key=key).json()

    def decide(self, action, decision="approve", **body):
        return self.post(f"/actions/{action['id']}/decision", decision=decision, revision=1, **body).json()


@pytest.fixture
def bot(client, rules, robot, operator):
    return Caller(client, issue_token(robot, owner=operator))


@pytest.fixture
def observer(client, rules, robot, operator):
    return Caller(client, issue_token(robot, owner=operator, observe_only=True))


@pytest.fixture
def person(client, admin):
    return Caller(client, issue_token(admin))
