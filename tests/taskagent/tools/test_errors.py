import pytest

from taskagent.tools.errors import tells_of_lost_answer

LOST = [
    "ReadTimeout: The read operation timed out",
    "context deadline exceeded",
    "MCP error -32000: Connection closed",
    "Error: read ECONNRESET",
    "('Connection aborted.', RemoteDisconnected('Remote end closed connection without response'))",
    "502 Bad Gateway",
    "Request failed with status code 503",
    "Output validation error: 'receipt' is a required property",
    "请求超时",
]
ANSWERED = [
    "The card was declined.",
    "Error executing tool pay: The balance is 500.",
    "Order 504 does not exist",
    "Request failed with status code 422",
    "[Errno 111] Connection refused",
    "connect ETIMEDOUT 192.0.2.1:443",
    "ConnectTimeout",
]


@pytest.mark.parametrize("error", LOST + ANSWERED)
def test_an_error_that_only_tells_of_a_missing_reply_is_known(error):
    assert tells_of_lost_answer(error) == (error in LOST)
