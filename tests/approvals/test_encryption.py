import pytest

from approvals.encryption import decrypt_large, encrypt_large


@pytest.mark.parametrize("value", [["茶\0", 2**70, 0.1, None, True], ["caf\udce9"], {"caf\udce9": 1}])
def test_a_large_value_comes_back_exactly_even_if_it_is_not_utf_8(value):
    assert decrypt_large(encrypt_large(value)) == value
