"""`taskagent gateway`. Over stdio, standard output belongs to the protocol."""

import argparse
import asyncio
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from taskagent.integrations.client import Client, GateError
from taskagent.tools.errors import ToolError

if TYPE_CHECKING:
    from taskagent.integrations.gateway.server import Gateway
    from taskagent.tools.mcp.server import Server

HOLD_SECONDS = 45.0
PATIENCE_SECONDS = 3.0  # so that even a client that waits 5 s hears why nothing ran
SHORTEST_TOKEN = 16


def main(words: list[str]) -> None:
    options = _parser().parse_args(words)
    logging.basicConfig(format="taskagent gateway: %(message)s")
    try:
        _serve(options)
    except (GateError, ToolError, ValueError) as error:
        sys.exit(f"taskagent gateway: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "taskagent gateway",
        description="Offer MCP servers' tools through the gate at TASKAGENT_URL, as the agent of TASKAGENT_TOKEN.",
    )
    add = parser.add_argument
    add("config", type=Path, help="an mcp.json that names the servers")
    add("--hold", type=_seconds, default=HOLD_SECONDS, metavar="SECONDS", help="wait this long for approval (45)")
    add("--goal", default="", help="what the task is called")
    add("--session", default="", metavar="NAME", help="be one agent, whose task and calls outlast restarts")
    add("--http", type=int, metavar="PORT", help="serve streamable HTTP to callers with TASKAGENT_GATEWAY_TOKEN")
    add("--host", default="127.0.0.1", help="where --http listens (127.0.0.1)")
    add("--allow-origin", action="append", default=[], metavar="ORIGIN", help="accept this Origin header")
    signing = parser.add_mutually_exclusive_group().add_argument
    signing("--sign-in", metavar="SERVER", help="sign in to a server that uses OAuth, in the browser, and exit")
    signing("--sign-out", metavar="SERVER", help="delete and revoke that server's tokens, and exit")
    return parser


def _seconds(text: str) -> float:
    try:
        if 0 <= (seconds := float(text)) <= 86_400:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("give a number of seconds from 0 to 86400")


def _serve(options: argparse.Namespace) -> None:
    client = Client(patience=PATIENCE_SECONDS)
    agent_token, token = (os.environ.get(name, "").strip() for name in ("TASKAGENT_TOKEN", "TASKAGENT_GATEWAY_TOKEN"))
    if options.http is not None:
        _check_gateway_token(token, agent_token)

    # The SDK takes seconds to import, which --help and the errors above need not wait for.
    from taskagent.integrations.gateway.server import Gateway
    from taskagent.integrations.gateway.undos import running_undos
    from taskagent.integrations.gateway.upstream import Upstream, read_servers, with_tokens

    config = options.config.expanduser()
    servers = [with_tokens(server, config, agent_token) for server in read_servers(config, [agent_token, token])]
    if options.sign_in or options.sign_out:
        _sign(servers, options)
        return
    upstream = Upstream(servers)
    gateway = Gateway(client, upstream, hold=options.hold, session=options.session, goal=options.goal)
    try:
        with running_undos(client, upstream):
            if options.http is None:
                asyncio.run(gateway.serve_stdio())
            else:
                _serve_http(gateway, token, options)
    finally:
        upstream.close()


def _sign(servers: list["Server"], options: argparse.Namespace) -> None:
    from taskagent.integrations.gateway.upstream import sign_in, sign_out

    name, step = (options.sign_in, sign_in) if options.sign_in else (options.sign_out, sign_out)
    if not (server := next((server for server in servers if server.name == name), None)):
        raise ValueError(f"{options.config} has no server in use named {name}.")
    print(asyncio.run(step(server)))


def _check_gateway_token(token: str, agent_token: str) -> None:
    if len(token) < SHORTEST_TOKEN or not token.isascii():
        raise ValueError(f"--http needs TASKAGENT_GATEWAY_TOKEN: a secret of {SHORTEST_TOKEN}+ ASCII characters.")
    if token == agent_token:
        raise ValueError("TASKAGENT_GATEWAY_TOKEN must differ from TASKAGENT_TOKEN, which callers should not hold.")


def _serve_http(gateway: "Gateway", token: str, options: argparse.Namespace) -> None:
    from taskagent.integrations.gateway.http import http_server, listen

    try:
        listener = listen(options.host, options.http)
    except (OSError, OverflowError) as error:
        raise ValueError(f"Cannot listen on {options.host}, port {options.http}: {error}") from None
    host = f"[{options.host}]" if ":" in options.host else options.host
    print(f"Serving http://{host}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
    http_server(gateway, token, options.allow_origin).run([listener])
