import json
from typing import Any

# JSON may hold these as they are, but many readers would end the line at one.
LINE_BREAKS = {ord(character): f"\\u{ord(character):04x}" for character in "\x85\u2028\u2029"}


def json_line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, ensure_ascii=False).translate(LINE_BREAKS).encode() + b"\n"
