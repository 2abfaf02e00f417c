"""What admins have configured, as one immutable value: rules, overrides, inverses, the pause, connections, secrets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from django.apps import apps

from approvals.inverse import Inverse
from approvals.models import ConfigChange, DeclaredInverse, Pause
from approvals.rules.rulebook import Rulebook
from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.config import read_servers
from taskagent.tools.mcp.config_file import ServerList
from taskagent.tools.models import Connection, HoldsSecrets, OAuthGrant
from taskagent.tools.scrub import SCHEME, configured_secrets, scrubber_of


@dataclass(frozen=True)
class Config:
    """Its rows are shared between threads, so they must not be changed."""

    version: int | None
    rulebook: Rulebook
    pause: Pause | None
    connections: Sequence[Connection]
    grants: Sequence[OAuthGrant]
    secret_holders: Sequence[HoldsSecrets]
    inverses: Mapping[str, Inverse]  # by the tool whose calls they undo

    _latest: ClassVar["Config | None"] = None

    @staticmethod
    def current() -> "Config":
        return Config.at(ConfigChange.version()[0])

    @staticmethod
    def at(version: int | None) -> "Config":
        """The configuration of this version or a later one. It makes no query unless the version has changed."""
        config = Config._latest
        if config is None or version is None or config.version != version:
            config = Config._latest = _load(version)
        return replace(config)  # mcp.json has no version, so each copy reads it again

    @cached_property
    def mcp(self) -> ServerList:
        return read_servers(self.connections_of(Connection.Kind.MCP), self.grants)

    @cached_property
    def scrub(self) -> Callable[[Any], Any]:
        """Copies text or any JSON value, with each of our own credentials masked."""
        return scrubber_of([*self._configured_secrets, *_secrets_of(self.secret_holders)])

    @cached_property
    def credentials(self) -> list[str]:
        """The credentials in the settings and in connections, which someone may type into a goal or an argument."""
        return [SCHEME.sub("", secret) for secret in (*self._configured_secrets, *_secrets_of(self.connections))]

    def connections_of(self, kind: str) -> list[Connection]:
        return [connection for connection in self.connections if connection.kind == kind]

    @cached_property
    def _configured_secrets(self) -> list[str]:
        return list(configured_secrets(self.mcp))


def _load(version: int | None) -> Config:
    holders = [row for model in apps.get_models() if issubclass(model, HoldsSecrets) for row in model.objects.all()]
    connections = [row for row in holders if isinstance(row, Connection)]
    pause, grants = Pause.objects.select_related("by").first(), list(OAuthGrant.objects.all())
    inverses = {one.tool: one.inverse for one in DeclaredInverse.objects.all()}
    config = Config(version, Rulebook.current(), pause, connections, grants, holders, inverses)
    latest = ConfigChange.version()[0]
    return config if latest == version else _load(latest)  # a change came in between


def _secrets_of(holders: Sequence[HoldsSecrets]) -> Iterator[str]:
    for holder in holders:
        with suppress(ToolError):  # no tool can use what cannot be unsealed
            yield from holder.secrets()
