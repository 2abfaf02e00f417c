"""The data folder. This is read before Django is configured."""

import os
import secrets
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock


def default_home(name: str = "taskagent") -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / name


def open_home() -> Path:
    home = Path(os.environ.get("TASKAGENT_HOME") or default_home()).expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "workspace").mkdir(exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use {home} as the data folder: {error.strerror}.") from None
    return home


def secret_key(home: Path) -> str:
    path = home / "secret.key"
    with FileLock(home / "secret.lock"):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(48))
        return path.read_text().strip()


def last_address(home: Path) -> str:
    """Where `serve` last listened, so that other commands print links that work."""
    path = home / "address"
    return path.read_text().strip() if path.exists() else "http://127.0.0.1:8000"


def remember_address(home: Path, address: str) -> None:
    (home / "address").write_text(address)
