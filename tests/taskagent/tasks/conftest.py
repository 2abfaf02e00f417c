import pytest


@pytest.fixture(autouse=True)
def _gate_and_tools(rules, ledger):
    pass
