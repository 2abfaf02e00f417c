import hashlib
import json


def digest(*parts: object) -> str:
    """A key of fixed length for any JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
