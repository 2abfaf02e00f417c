"""An installation with a row for every route, on real loopback servers. All of it is rolled back afterwards."""

import json
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from aiosmtpd.controller import Controller
from django.test import override_settings

from tests.ledger import Ledger
from tests.mail import Mailroom
from tests.scripted import ScriptedModel
from tests.server import free_port
from tests.taskagent.safety import furniture, work
from tests.taskagent.safety.planted import planted
from tests.taskagent.safety.visits import METRICS_TOKEN, rolled_back


@contextmanager
def furnished(home):
    """Its attributes are its servers, and its rows by the names that the table of routes uses."""
    (home / "workspace").mkdir()
    with ExitStack() as stack:
        stack.enter_context(
            override_settings(HOME=home, WORKSPACE=home / "workspace", METRICS_TOKEN=METRICS_TOKEN, LEASE_SECONDS=3600)
        )
        stack.enter_context(rolled_back())
        site = SimpleNamespace(home=home)
        site.model, site.members_model = (stack.enter_context(ScriptedModel()) for _ in range(2))
        site.mailroom, site.receiver = stack.enter_context(_mailroom()), stack.enter_context(_receiver())
        _add_ledger(home)
        for furnish in (*furniture.PARTS, *work.PARTS):
            furnish(site)
        yield site


def _add_ledger(home):
    """With planted text where an MCP server describes its own tools."""
    entry, script = Ledger(home).entry, home / "ledger_server.py"
    source = Path(entry["args"][-2]).read_text()
    script.write_text(source.replace('"""Pay a supplier."""', ascii(planted("mcp-description"))))
    entry["args"][-2] = str(script)
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {"ledger": entry}}))


@contextmanager
def _mailroom():
    mailroom = Mailroom()
    controller = Controller(mailroom, "127.0.0.1", free_port())
    mailroom.options = {"host": "127.0.0.1", "port": controller.port, "security": "none"}
    controller.start()
    try:
        yield mailroom
    finally:
        controller.stop()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *words):
        pass


@contextmanager
def _receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hook) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
