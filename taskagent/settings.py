import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django_stubs_ext
from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from taskagent import home

django_stubs_ext.monkeypatch()


def _count(name: str, default: int) -> int:
    value = os.environ.get(name) or str(default)
    if not value.isdecimal() or not int(value):
        raise ImproperlyConfigured(f"{name} must be a whole number above zero, not {value!r}.")
    return int(value)


def _days_kept(name: str) -> int:
    """The number of days in this variable. If it is not set, 0, which means for ever."""
    days = _count(name, 0) if os.environ.get(name) else 0
    if days > MAX_RETENTION_DAYS:
        raise ImproperlyConfigured(f"{name} may be {MAX_RETENTION_DAYS} at most. Unset it to keep everything.")
    return days


def _days_or_none(name: str, default: int) -> int:
    value = os.environ.get(name, "").strip() or str(default)
    if not value.isdecimal() or int(value) > MAX_RETENTION_DAYS:
        raise ImproperlyConfigured(f"{name} must be a whole number from 0 to {MAX_RETENTION_DAYS}, not {value!r}.")
    return int(value)


def _choice(name: str, default: str, *others: str) -> str:
    value = os.environ.get(name, "").strip() or default
    if value.lower() not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of {', '.join([default, *others])}, not {value!r}.")
    return value.lower()


def _fraction(name: str) -> float | None:
    if not (value := os.environ.get(name, "").strip()):
        return None
    if not re.fullmatch(r"0?\.[0-9]+", value) or not float(value):
        raise ImproperlyConfigured(f"{name} must be a number between 0 and 1, like 0.6, not {value!r}.")
    return float(value)


PACKAGE = Path(__file__).parent
HOME = home.open_home()
WORKSPACE = HOME / "workspace"
SECRET_KEY = os.environ.get("TASKAGENT_SECRET_KEY") or home.secret_key(HOME)

MODEL = os.environ.get("TASKAGENT_MODEL", "")
MODEL_URL = os.environ.get("TASKAGENT_MODEL_URL", "")
MODEL_KEY = os.environ.get("TASKAGENT_MODEL_KEY", "")
MODEL_OPTIONS = {
    "context": os.environ.get("TASKAGENT_MODEL_CONTEXT", ""),
    "max_output": os.environ.get("TASKAGENT_MODEL_MAX_OUTPUT", ""),
    "images": os.environ.get("TASKAGENT_MODEL_IMAGES", ""),
    "input_price": os.environ.get("TASKAGENT_MODEL_INPUT_PRICE", ""),
    "output_price": os.environ.get("TASKAGENT_MODEL_OUTPUT_PRICE", ""),
    "cached_price": os.environ.get("TASKAGENT_MODEL_CACHED_PRICE", ""),
}
MODEL_CALLS = _count("TASKAGENT_MODEL_CALLS", 200)

EMBEDDINGS = os.environ.get("TASKAGENT_EMBEDDINGS", "").strip()
EMBEDDINGS_URL = os.environ.get("TASKAGENT_EMBEDDINGS_URL", "").strip().rstrip("/")
EMBEDDINGS_KEY = os.environ.get("TASKAGENT_EMBEDDINGS_KEY", "").strip()
EMBEDDINGS_THRESHOLD = _fraction("TASKAGENT_EMBEDDINGS_THRESHOLD")
if EMBEDDINGS_URL and EMBEDDINGS in ("", "local"):
    raise ImproperlyConfigured("With TASKAGENT_EMBEDDINGS_URL, set TASKAGENT_EMBEDDINGS to a model of that server.")

WORKER_THREADS = _count("TASKAGENT_WORKER_THREADS", 300)
VARIABLE_DAYS = _count("TASKAGENT_VARIABLE_DAYS", 7)
LEASE_SECONDS = _count("TASKAGENT_LEASE_SECONDS", 30)
IDLE_MINUTES = _count("TASKAGENT_IDLE_MINUTES", 120)
API_RATE = _count("TASKAGENT_API_RATE", 500)
API_WAITERS = _count("TASKAGENT_API_WAITERS", 500)
API_WAITING_CALLS = _count("TASKAGENT_API_WAITING_CALLS", 100)
API_OPEN_TASKS = _count("TASKAGENT_API_OPEN_TASKS", 300)
UPLOAD_QUOTA_MB = _count("TASKAGENT_UPLOAD_QUOTA_MB", 500)

MAX_RETENTION_DAYS = 36500
RETENTION_DAYS = _days_kept("TASKAGENT_RETENTION_DAYS")
AUDIT_RETENTION_DAYS = _days_kept("TASKAGENT_AUDIT_RETENTION_DAYS")
UNDO_DAYS = _days_or_none("TASKAGENT_UNDO_DAYS", 14)

METRICS_TOKEN = os.environ.get("TASKAGENT_METRICS_TOKEN", "").strip()
if METRICS_TOKEN and not re.fullmatch(r"[!-~]{16,}", METRICS_TOKEN):
    raise ImproperlyConfigured("TASKAGENT_METRICS_TOKEN must be 16 or more ASCII characters, with no spaces.")

# Addresses

CONFIGURED_URL = os.environ.get("TASKAGENT_PUBLIC_URL", "").rstrip("/")
PUBLIC_URL = CONFIGURED_URL or home.last_address(HOME)
_public = urlsplit(PUBLIC_URL)
if _public.scheme not in ("http", "https") or not _public.hostname or _public.path:
    raise ImproperlyConfigured(f"TASKAGENT_PUBLIC_URL must look like https://agents.example.com, not {PUBLIC_URL!r}.")
ALLOWED_HOSTS = [_public.hostname, "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [CONFIGURED_URL] if CONFIGURED_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _public.scheme == "https" else 0
# HSTS for subdomains, and the browsers' preload list, bind other sites for a year. That is for the domain's owner.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
if _public.scheme == "https":
    SILENCED_SYSTEM_CHECKS.append("security.W008")  # HttpsMiddleware does the job of SECURE_SSL_REDIRECT

# Storage and messaging

DATABASES: dict[str, Any] = {
    "default": {
        "ENGINE": "taskagent.sqlite",
        "NAME": HOME / "taskagent.sqlite3",
        # In the default mode a transaction that reads and then writes fails at once if another has written.
        "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA journal_mode=WAL"},
    }
}
if _database_url := os.environ.get("DATABASE_URL"):
    if not _database_url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL must start with postgresql://. Unset it to use SQLite.")
    DATABASES["default"] = dj_database_url.parse(_database_url, conn_health_checks=True)
    _pool = {"min_size": 1, "max_size": 20, "reconnect_timeout": 5}
    _options = {"connect_timeout": 10, "pool": _pool}
    DATABASES["default"]["OPTIONS"] = _options | DATABASES["default"].get("OPTIONS", {})
else:
    home.protect_database(DATABASES["default"]["NAME"])
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = os.environ.get("REDIS_URL", "")
CHANNEL_LAYERS = {
    # The default Redis layer drops idle sockets with redis-py 8; the pub/sub one does not.
    "default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
    if REDIS_URL
    else {"BACKEND": "taskagent.live.OneMachineLayer"}
}

# Django

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "approvals",
    "memory",
    "taskagent",
    "taskagent.accounts",
    "taskagent.insights",
    "taskagent.notices",
    "taskagent.tasks",
    "taskagent.teams",
    "taskagent.tools",
    "taskagent.pages",
]
MIDDLEWARE = [
    "taskagent.middleware.log_context_middleware",
    "taskagent.middleware.json_errors_middleware",
    "django.middleware.security.SecurityMiddleware",
    "taskagent.middleware.HttpsMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "taskagent.pages.middleware.ReaderMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
ROOT_URLCONF = "taskagent.urls"
PATHS_FOR_PROGRAMS = ("/api/", "/healthz", "/metrics")
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # The wheel has the templates inside the package; a checkout has them beside it.
        "DIRS": [PACKAGE / "templates" if (PACKAGE / "templates").is_dir() else PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "taskagent.pages.navigation.navigation",
            ]
        },
    }
]
STATIC_URL = "static/"
# Not as an installed app, which every command would have to import.
STATICFILES_DIRS = [Path(spec.origin).parent / "static"] if (spec := find_spec("ninja")) and spec.origin else []
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "accounts.Account"
APPROVALS_GROUP_MODEL = "accounts.Group"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * 1024 * 1024
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF],
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_NAME = "taskagent_language"
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LOCALE_PATHS = [PACKAGE / "locale"]  # so that our words come before those of Django's own apps
FORMAT_MODULE_PATH = "taskagent.locale"
TIME_ZONE = "UTC"
SHELL_ZONE = os.environ.get("TZ", "")  # Django is about to overwrite it

_log_format = _choice("TASKAGENT_LOG_FORMAT", "plain", "json")
_log_level = _choice("TASKAGENT_LOG_LEVEL", "warning", "info", "error").upper()
_library_level = "ERROR" if _log_level == "ERROR" else "WARNING"  # At INFO they would log addresses and payloads.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": "taskagent.ops.logs.PlainFormatter"},
        "json": {"()": "taskagent.ops.logs.JsonFormatter"},
    },
    "filters": {"credentials": {"()": "taskagent.tools.log_filter.CredentialFilter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": _log_format, "filters": ["credentials"]}},
    "root": {"handlers": ["console"], "level": _library_level},
    "loggers": {
        **{package: {"level": _log_level} for package in ("taskagent", "approvals", "memory")},
        "django": {"handlers": [], "level": _library_level},
        "django.request": {"level": "ERROR"},
        "cel": {"level": "ERROR"},  # It warns of each expression with no value, which is how a skill abstains.
    },
}
