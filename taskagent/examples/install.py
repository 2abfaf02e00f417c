"""The demo's workspace: a shop, two connections and two skills."""

from importlib.resources import files
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from memory.library import save_shipped
from taskagent.examples.shop import stock_shop
from taskagent.tools.models import Connection

FIRST_GOAL = "Send the weekly sales report"
SHOP = "shop.sqlite3"


def install_examples() -> None:
    """Safe at every start: it adds what is missing, and brings the shop's orders up to today."""
    stock_shop(Path(settings.WORKSPACE, SHOP), timezone.localdate())
    options = {"engine": "sqlite", "path": SHOP, "writable": True}
    Connection.objects.get_or_create(kind=Connection.Kind.SQL, name="shop", defaults={"options": options})
    Connection.objects.get_or_create(kind=Connection.Kind.MAILBOX, name="demo")
    for name in ("weekly-sales-report", "clean-up-temporary-tables"):
        save_shipped(files("taskagent.examples").joinpath(f"skills/{name}.yaml").read_bytes())
