"""A server that sends a long decimal only in structured content. Run as a script, it serves over stdio."""

import gzip
import json
import sys
from http.server import BaseHTTPRequestHandler

ANSWERS = {
    "initialize": '"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, '
    '"serverInfo": {"name": "bank", "version": "1"}}',
    "tools/list": '"result": {"tools": [{"name": "get_debt"}]}',
    "tools/call": '"result": {"content": [{"type": "text", "text": "In złoty."}], '
    f'"structuredContent": {{"debt": 98765432109876543.21, "rate": 0.1, "note": "{"ż" * 100_000}"}}}}',
}


def answer(message):
    said = ANSWERS.get(message["method"], '"error": {"code": -32601, "message": "No such method"}')
    return f'{{"jsonrpc": "2.0", "id": {json.dumps(message["id"])}, {said}}}'.encode() if "id" in message else b""


class Bank(BaseHTTPRequestHandler):
    def do_POST(self):
        body = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "text/event-stream" if self.path == "/events" else "application/json")
        self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(gzip.compress(b"data: %s\r\n\r\n" % body if self.path == "/events" else body))

    def log_message(self, *words):
        pass


if __name__ == "__main__":
    for line in sys.stdin:
        sys.stdout.buffer.write(answer(json.loads(line)) + b"\n")
        sys.stdout.flush()
