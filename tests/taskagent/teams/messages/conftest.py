import pytest

from tests.taskagent.teams.messages.talking import Cast


@pytest.fixture
def cast(model, admin, rules):
    return Cast(model, admin)
