import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.masking import MASK, blanked, concealed, filled, masked, placeholder_for, secrets_in
from approvals.scanner import WINDOW
from tests.invented_credentials import KINDS, invented, token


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
        "key ta_" + "hunter2" * 4,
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


SETTINGS = ["{}", "It fails with {}, as before.", "Try it ({}).", "密钥是{}。", "<td>{}</td>"]
UUID, SHA = "3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b", "9fceb02d0ae598e95dc970b74767f19372d61af8"


@pytest.mark.parametrize("kind", KINDS)
def test_a_credential_is_concealed_wherever_it_stands_and_can_be_put_back(kind):
    text, secret = invented(kind)
    values = [setting.format(text) for setting in SETTINGS] + [{"rows": [{"note": text}]}, json.dumps({"log": text})]
    for value in values:
        shown, secrets = concealed(value)
        assert secret[-16:] not in str(shown), value
        assert secret[-16:] not in str(masked(value))
        assert filled(shown, secrets) == value
        assert concealed(shown) == (shown, {})
        assert masked(shown) == shown


@pytest.mark.parametrize(
    "value",
    [
        {"id": UUID, "commit": SHA, "key": SHA[:32], "charge": "ch_3MmlLrLkdIwHu7ix0snN0B15"},
        {"next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA", "nextToken": SHA, "idempotency_token": UUID},
        {"heroku_app_id": UUID, "datadog_trace_id": SHA[:32], "discord_client_id": "812345678901234567"},
        {"token": "USDC", "secret": "shop-tls-2024", "authorization": "AUTH-20260114"},
        {"password": "This field is required.", "properties": {"password": {"type": "string"}}},
        "https://api.example.com/orders?page_token=CiAKGjBpNDd2Nmp2Zml2&limit=50",
        'password = form.cleaned_data["password1"]\ntoken = make_token2(user)\napi_key: str = settings.S3_API_KEY',
        "connect(password=db_password, token=self.token)",
        "User(password=hashed, name=name)",
        "http://example.com:8080?to=ada@example.com",
        "DB_PASSWORD=${DB_PASSWORD}\nAPI_KEY=your-key-here\nPWD=/srv/shop2024\npostgres://shop:<password>@db/shop",
        "task-management-system-overview-2024 and risk-assessment-checklist-for-2026",
    ],
)
def test_ids_hashes_and_code_are_not_concealed(value):
    assert concealed(value) == (value, {})


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        ("HOST=db\nDB_PASSWORD=p$ss&w0rd(1)x\nPORT=5432", "p$ss&w0rd(1)x"),
        ("Server=db;Password=swordfish;User=shop", "swordfish"),
        ("  POSTGRES_PASSWORD: swordfish", "swordfish"),
        ([{"name": "DB_PASSWORD", "value": "sword fish"}], "sword fish"),
        ("redis://:swordfish@cache:6379/0", "swordfish"),
        ("- name: DB_PASSWORD\n  value: swordfish\n", "swordfish"),
        ('[{"name": "DB_PASSWORD", "value": "swordfish"}]', "swordfish"),
        ('<add key="ApiKey" value="Zq81vWx0pL3k" />', "Zq81vWx0pL3k"),
        ("SECRET_KEY = 'dev-a(8x!k2$v9)m#q0z7^w3-b@4'", "dev-a(8x!k2$v9)m#q0z7^w3-b@4"),
        ({"Authorization": "Token Zq81vWx0pL3k"}, "Token Zq81vWx0pL3k"),
    ],
)
def test_a_password_is_known_by_its_place(value, secret):
    assert list(concealed(value)[1].values()) == [secret]


@pytest.mark.parametrize("may_run", [False, True])
def test_a_private_key_is_one_placeholder_between_its_markers(may_run):
    text, body = invented("private-key")
    assert concealed(text, may_run=may_run)[0] == text.replace(body, placeholder_for(body))


def test_an_address_keeps_its_host_in_view():
    for kind, rest in {"mongodb": "@cluster0.shop.example.net/orders", "slack-webhook": "hooks.slack.com"}.items():
        assert rest in concealed(invented(kind)[0])[0]


def test_a_known_credential_is_concealed_anywhere_unless_it_is_an_ordinary_word():
    shown, _ = concealed("postgres refused Zq81vWx0pL3k", ["postgres", "Zq81vWx0pL3k"])
    assert shown == f"postgres refused {placeholder_for('Zq81vWx0pL3k')}"


def test_an_encoded_token_is_concealed():
    encoded = base64.b64encode(f"GITHUB={token()}".encode()).decode()
    assert concealed(f"data: {encoded}")[0] == f"data: {placeholder_for(encoded)}"


def test_no_token_is_lost_between_two_windows():
    tokens = [token("openai", seed) for seed in range(3 * WINDOW // 160)]
    assert set(concealed(" ".join(tokens))[1].values()) == set(tokens)


def test_what_outlives_a_task_has_no_placeholder():
    assert blanked(concealed(f"Use {token()}")[0]) == f"Use {MASK}"


PIECES = [token(), token("stripe"), "Zq81vWx0pL3k", "password=", "://a:", "@", '"', "\n", " ", ";", "é", "İ", "\ud800"]


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.booleans())
def test_concealing_loses_nothing(text, may_run):
    shown, secrets = concealed({"note": text}, ["Zq81vWx0pL3k"], may_run=may_run)
    assert filled(shown, secrets) == {"note": text}
    assert token() not in shown["note"]
    assert "Zq81vWx0pL3k" not in shown["note"]
    assert not may_run or [shown["note"].count(mark) for mark in ' ;"'] == [text.count(mark) for mark in ' ;"']


@pytest.mark.parametrize(
    "value",
    [
        "<login><password>Zq81vWx0pL3k</password></login>",
        "My password is Zq81vWx0pL3k.",
        "**Password:** `Zq81vWx0pL3k`",
        "密码：Zq81vWx0pL3k，请保密",
        "ENCRYPTION_KEY=Zq81vWx0pL3k",
        {"Name": "/shop/db_password", "Value": "Zq81vWx0pL3k"},
    ],
)
def test_a_password_is_known_in_markup_and_in_a_sentence(value):
    assert list(concealed(value)[1].values()) == ["Zq81vWx0pL3k"]


@pytest.mark.parametrize(
    "value",
    [
        {"has_password": "false"},
        {"password": "Required"},
        {"password": "varchar(128)"},
        {"password": "[FILTERED]"},
        {"last_password": "2031-01-03"},
        "My password is incorrect, it says.",
        "<password>${env.DB_PASSWORD}</password>",
    ],
)
def test_what_is_said_about_a_password_is_kept(value):
    assert concealed(value) == (value, {})
