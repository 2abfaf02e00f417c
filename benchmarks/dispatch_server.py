"""An MCP server for preferences.py, with one tool that does nothing. It starts at once, as it needs no SDK."""

import json
import sys

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
ARGUMENTS = {"order": TEXT, "weight": INTEGER, "carrier": TEXT, "packaging": TEXT, "labels": INTEGER}
SCHEMA = {"type": "object", "properties": ARGUMENTS | {"notify": {"type": "array", "items": TEXT}}}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "depot", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "dispatch", "description": "Dispatch an order.", "inputSchema": SCHEMA}]},
    "tools/call": {"content": [{"type": "text", "text": "Dispatched."}]},
    "ping": {},
}
UNKNOWN = {"error": {"code": -32601, "message": "Unknown method"}}

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            answer = {"result": RESULTS[request["method"]]} if request["method"] in RESULTS else UNKNOWN
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
