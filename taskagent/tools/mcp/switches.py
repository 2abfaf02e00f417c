"""Which of a server's tools its entry switches off."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Switches:
    """Each is a list of names or patterns. A tool that is in both is off."""

    enabled: tuple[str, ...] = ("*",)
    disabled: tuple[str, ...] = ()
    disabled_everywhere: tuple[str, ...] = ()  # by the file, so they may name another server's tools

    def without(self, patterns: Collection[str]) -> "Switches":
        return replace(self, disabled_everywhere=tuple(patterns))

    def allow(self, server: str, tool: str) -> bool:
        is_enabled = any(_names(pattern, server, tool) for pattern in self.enabled)
        is_disabled = any(_names(pattern, server, tool) for pattern in self.disabled + self.disabled_everywhere)
        return is_enabled and not is_disabled

    def unmatched(self, server: str, tools: Collection[str]) -> list[str]:
        """A misspelt name would leave a tool on."""
        patterns = (one for one in (*self.enabled, *self.disabled) if one != "*")
        return [pattern for pattern in patterns if not any(_names(pattern, server, tool) for tool in tools)]


def _names(pattern: str, server: str, tool: str) -> bool:
    """People copy a tool's name as their client shows it, which is often with its server's."""
    starts = ["", f"mcp__{server}__", *(server + joint for joint in ("__", "_", "/", ".", ":"))]
    pattern, tool = pattern.lower(), tool.lower()
    own_parts = (pattern.removeprefix(start.lower()) for start in starts)
    return any(tool == part or fnmatchcase(tool, part) for part in own_parts)
