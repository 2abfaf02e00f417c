"""A made-up supplier's web service on loopback, which is busy now and then."""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from taskagent.tools.models import Connection

NAME = "made-up-supplier"
DELIVERY_DAYS = {"/stock/coffee": 3, "/stock/tea": 5}
BUSY_EVERY = 3


@contextmanager
def open_for_business() -> Iterator[str]:
    """Gives its address. Agents may call it until it closes."""
    with HTTPServer(("127.0.0.1", 0), _handler()) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        listed, _ = Connection.objects.update_or_create(
            kind=Connection.Kind.HTTP, name=NAME, defaults={"options": {"url": url}}
        )
        try:
            yield url
        finally:
            server.shutdown()
            listed.delete()


def _handler() -> type[BaseHTTPRequestHandler]:
    visits = Counter[str]()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            visits[self.path] += 1
            if self.path not in DELIVERY_DAYS:
                self._send(404, {"error": "We do not stock that."})
            elif visits[self.path] % BUSY_EVERY == 1:
                self._send(503, {"error": "Busy. Try again shortly."})
            else:
                self._send(200, {"delivery_days": DELIVERY_DAYS[self.path]})

        def _send(self, status: int, answer: dict[str, Any]) -> None:
            body = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    return Handler
