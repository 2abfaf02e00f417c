"""What is asked for in each week."""

from typing import NamedTuple

from taskagent.examples.install import FIRST_GOAL
from taskagent.examples.shop import PRODUCTS

WEEKS = 6
LOOSENING_WEEK = 3
CATEGORIES = ("Gift boxes", "Cocoa", "Syrups", "Books", "Aprons", "Seasonal")
AGENTS = {
    "analyst": ["sql", "describe_database"],
    "clerk": ["sql"],
    "buyer": ["http_fetch", "send_email"],
}
UNCOMPILED = "restocking"  # a skill would keep the supplier's address, which closes with the history


class Errand(NamedTuple):
    goal: str
    agent: str = "default"
    task_type: str = ""
    team: str = ""
    is_reviewed: bool = True


def errands(week: int) -> list[Errand]:
    """Only accepted runs become skills, and reviewing each kind of task begins in a week of its own."""
    plain = [(name, cents) for _, name, cents in PRODUCTS if "'" not in name]
    products = [plain[(3 * week + place) % len(plain)] for place in range(3)]
    counts = [Errand(f"Count the orders of {name}", "analyst", "order count", "", week >= 1) for name, _ in products]
    prices = [
        Errand(f"Set the price of {name} to {cents + 10 * (week + 1)} cents", "clerk", "price change", "", week >= 3)
        for name, cents in products
    ]
    goods = ["coffee", "tea", *(["cocoa"] if week in (1, 2) else [])]
    restocking = [Errand(f"Restock {one}", "buyer", UNCOMPILED) for one in goods]
    category = Errand(f"Add the category {CATEGORIES[week]}", "clerk", "new category", is_reviewed=False)
    return [Errand(FIRST_GOAL), *counts, *prices, *restocking, category, *_teamwork(week)]


def _teamwork(week: int) -> list[Errand]:
    if week == WEEKS - 2:
        return [Errand("This week's market research", team="market-research")]
    return [Errand("Dress the shop window", team="shop-window")] if week % 2 else []
