import json
from typing import Any

from django.db import models


class JSONText(models.Field[Any, Any]):
    """JSON that comes back exactly as it went in. PostgreSQL's own type reorders keys and rewrites numbers."""

    empty_strings_allowed = False

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
