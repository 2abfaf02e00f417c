"""The settings that an https address brings."""

import importlib.util
from io import StringIO

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command

PUBLIC = "agents.example.com"


@pytest.fixture
def settings_with(monkeypatch):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"TASKAGENT_{name}", value)
        spec = importlib.util.find_spec("taskagent.settings")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return vars(module)

    return read


@pytest.fixture
def production(settings, settings_with):
    for name, value in settings_with(PUBLIC_URL=f"https://{PUBLIC}").items():
        if name.isupper() and name.startswith(("SECURE_", "SESSION_", "CSRF_", "ALLOWED_", "SILENCED_", "PUBLIC_")):
            setattr(settings, name, value)


def test_the_deployment_check_is_clean(bare_server):
    done = bare_server.command("check", "--deploy", "--fail-level", "DEBUG", TASKAGENT_PUBLIC_URL=f"https://{PUBLIC}")
    assert (done.returncode, done.stdout, done.stderr) == (0, "System check identified no issues (3 silenced).\n", "")


def test_it_still_warns_without_https(settings):
    call_command("check", "--deploy", stderr=(warnings := StringIO()))
    assert "security.W008" in warnings.getvalue()


def test_pages_move_to_https_and_stay_there(production, client, admin):
    plain = client.get("/sign-in?next=/inbox", headers={"Host": PUBLIC, "X-Forwarded-Proto": "http"})
    assert (plain.status_code, plain["Location"]) == (307, f"https://{PUBLIC}/sign-in?next=/inbox")
    secure = client.get("/sign-in", headers={"Host": PUBLIC}, secure=True)
    assert (secure.status_code, secure["Strict-Transport-Security"]) == (200, "max-age=31536000")


@pytest.mark.parametrize(
    "headers",
    [{}, {"X-Forwarded-Proto": "https"}, {"X-Forwarded-Proto": "http", "Sec-Fetch-Mode": "navigate"}],
    ids=["silent", "not believed", "behind another"],
)
def test_no_proxy_makes_the_redirect_loop(production, client, admin, headers):
    page = client.get("/sign-in", headers={"Host": PUBLIC, **headers})
    assert (page.status_code, page.wsgi_request.is_secure()) == (200, False)


@pytest.mark.parametrize(("path", "status"), [("/healthz", 200), ("/metrics", 404), ("/api/v1/me", 401)])
def test_programs_are_answered_on_plain_http(production, client, db, path, status):
    assert client.get(path, headers={"Host": PUBLIC, "X-Forwarded-Proto": "http"}).status_code == status


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LOG_FORMAT", "xml"),
        ("LOG_LEVEL", "loud"),
        ("METRICS_TOKEN", "short"),
        ("RETENTION_DAYS", "0"),
        ("RETENTION_DAYS", "90d"),
        ("AUDIT_RETENTION_DAYS", "99999999999"),
    ],
)
def test_a_bad_setting_is_named(settings_with, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"TASKAGENT_{name} m"):
        settings_with(**{name: value})


def test_info_does_not_make_libraries_talk(settings_with):
    logging = settings_with(LOG_LEVEL="Info", LOG_FORMAT="JSON")["LOGGING"]
    assert (logging["loggers"]["taskagent"]["level"], logging["root"]["level"]) == ("INFO", "WARNING")
    assert logging["handlers"]["console"]["formatter"] == "json"
