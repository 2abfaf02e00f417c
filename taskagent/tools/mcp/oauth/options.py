"""What an entry says about OAuth, in the spellings of the common MCP clients."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from taskagent.tools.errors import ToolError

KEYS = ("oauth", "auth")
SPELLINGS = {
    "enabled": "enabled",
    "clientid": "client_id",
    "clientsecret": "client_secret",
    "scope": "scopes",
    "scopes": "scopes",
    "callbackport": "callback_port",
}


@dataclass(frozen=True)
class OAuthOptions:
    """Without a client ID, one is registered. Without scopes, the server's own suggestion is asked for."""

    enabled: bool = True
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    scopes: tuple[str, ...] = ()
    callback_port: int = 0  # the gateway's; taskagent has a page for the callback


def read_options(entry: Mapping[str, Any]) -> OAuthOptions:
    """Raises a ToolError whose message is a clause, for the caller to say where the entry is."""
    if not isinstance(entry.get("oauth"), dict | bool | None):
        raise ToolError('oauth must be false, or an object like {"clientId": "…"}')
    given = {option: value for _, option, value in _settings(entry) if option and value is not None}
    enabled, port = given.get("enabled", entry.get("oauth") is not False), given.get("callback_port", 0)
    if not isinstance(enabled, bool):
        raise ToolError("enabled in oauth must be true or false, without quotes")
    if not isinstance(port, int) or not 0 <= port < 65536:
        raise ToolError("callbackPort in oauth must be a port's number, without quotes")
    client_id, secret = (
        _text(given.get("client_id", ""), "clientId"),
        _text(given.get("client_secret", ""), "clientSecret"),
    )
    if secret and not client_id:
        raise ToolError("oauth has a clientSecret and no clientId")
    return OAuthOptions(
        enabled, client_id, secret, _scopes(given.get("scopes") or entry.get("oauthScopes") or ""), port
    )


def unknown_keys(entry: Mapping[str, Any]) -> list[str]:
    other_scheme = ["auth"] if entry.get("auth", "oauth") != "oauth" and not isinstance(entry["auth"], dict) else []
    return other_scheme + [path for path, option, _ in _settings(entry) if not option]


def _scopes(value: object) -> tuple[str, ...]:
    texts = value if isinstance(value, list) else [value]
    return tuple(scope for text in texts for scope in _text(text, "each of scopes").replace(",", " ").split())


def _settings(entry: Mapping[str, Any]) -> list[tuple[str, str | None, Any]]:
    """Each as it is written, with the option that it sets and its value."""
    return [
        (f"{key}.{name}", SPELLINGS.get(name.lower().replace("_", "")), value)
        for key in KEYS
        if isinstance(entry.get(key), dict)
        for name, value in entry[key].items()
    ]


def _text(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.isprintable():
        raise ToolError(f"{what} in oauth must be text, in quotes")
    return value.strip()
