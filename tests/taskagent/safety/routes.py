"""The words in which pages.py and operations.py say who may do what."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from urllib.parse import quote

# The operator owns the furniture and the agent. Whoever comes by the wrong door has an admin's token for a page, or
# an admin's session for the API. The scraper has the token for metrics.
ROLES = ("anonymous", "deactivated", "wrong door", "scraper", "other agent", "agent", "teammate", "operator", "admin")
ANYONE = set(ROLES)
ADMINS = {"admin"}
OWNER = ADMINS | {"operator"}
OPERATORS = OWNER | {"teammate"}
ITS_AGENT = {"agent"}
TOKENS = OPERATORS | ITS_AGENT | {"other agent"}


@dataclass(frozen=True)
class Route:
    """`$name` in a path or a body stands for the installation's attribute, or for the key of that row."""

    method: str
    path: str
    allowed: set
    body: dict = field(default_factory=dict)
    stores: bool = True  # whether a request other than a GET changes anything
    warns: bool = False  # whether being served is a warning to confirm
    given: Callable | None = None  # what must have happened first
    status: int | None = None  # if being served is not simply a success or a redirect

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def is_api(self):
        return self.path.startswith("/api/")

    @property
    def is_write(self):
        return self.method != "GET" and self.stores

    def url(self, site):
        return re.sub(r"\$(\w+(?:\.\w+_id)?)", lambda name: quote(str(_value(site, name[1]))), self.path)

    def data(self, site):
        return {name: _filled(site, value) for name, value in self.body.items()}


get, post, patch, delete = (partial(Route, method) for method in ("GET", "POST", "PATCH", "DELETE"))


def _filled(site, value):
    if callable(value):
        return value(site)
    return _value(site, value[1:]) if isinstance(value, str) and value.startswith("$") else value


def _value(site, name):
    found = attrgetter(name)(site)
    return getattr(found, "pk", found)
