"""Puts Claude Code behind the gate. It starts before every tool call, so it must import little."""
