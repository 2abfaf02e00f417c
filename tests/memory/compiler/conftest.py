import pytest

from tests.memory.compiler.learner import Learner


@pytest.fixture
def learner():
    return Learner()
