import pytest

from approvals.masking import masked, secrets_in


@pytest.mark.parametrize(
    "value",
    [
        {"password": "hunter2hunter2"},
        {"headers": {"X-Api-Key": "hunter2hunter2"}},
        {"credentials": {"pin": ["hunter2hunter2"]}},
        "postgresql://app:hunter2hunter2@db.example.com/shop",
        "curl -H 'Authorization: Bearer hunter2hunter2hunter2' https://example.com",
        "mysql --password=hunter2hunter2",
        "login --token hunter2hunter2",
        "ALTER ROLE app PASSWORD 'hunter2hunter2'",
        '{"api_key": "hunter2hunter2"}',
        "key ghp_hunter2hunter2hunter2",
    ],
)
def test_secrets_are_hidden(value):
    assert "hunter2" not in str(masked(value))


@pytest.mark.parametrize(
    "value", [{"max_tokens": 5}, {"token_count": "12"}, "Reset your password: click below", {"to": []}]
)
def test_ordinary_values_are_left_alone(value):
    assert masked(value) == value


@pytest.mark.parametrize(
    "text",
    [
        "echo '-----BEGIN PRIVATE KEY-----' > k.pem; rm ledger.db",
        "UPDATE users SET password=NULL,role='admin'",
        "DELETE FROM sessions WHERE token=token",
        "TOKEN=$(./wipe.sh) make",
        "open x://a:$(./wipe.sh)@b",
    ],
)
def test_a_mask_never_covers_what_would_run(text):
    assert masked(text) == text


def test_a_secret_argument_is_hidden_where_an_error_repeats_it():
    echoes = secrets_in({"user": "anne", "password": "sword fish", "pin_token": 12345678})
    assert masked("anne/sword fish/12345678 refused", echoes) == "anne/•••/••• refused"
