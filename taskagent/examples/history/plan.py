"""What is asked for in each week."""

from typing import NamedTuple

from taskagent.examples.install import FIRST_GOAL
from taskagent.examples.shop import PRODUCTS

WEEKS = 6
LOOSENING_WEEK = 3
PLAIN_PRODUCTS = [(name, cents) for _, name, cents in PRODUCTS if "'" not in name]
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
    is_reviewed: bool = True
    team: str = ""


SHOP_WINDOW = Errand("Dress the shop window", team="shop-window")
TEAMWORK = {1: [SHOP_WINDOW], 3: [Errand("This week's market research", team="market-research")], 5: [SHOP_WINDOW]}


def errands(week: int) -> list[Errand]:
    """Only accepted runs become skills, and price changes go unreviewed at first."""
    products = [PLAIN_PRODUCTS[(2 * week + place) % len(PLAIN_PRODUCTS)] for place in range(2)]
    goods = ["coffee", "tea"][week % 2], *(["cocoa"] if week in (0, 1, 4) else [])
    return [
        Errand(FIRST_GOAL),
        *(Errand(f"Count the orders for {name}", "analyst", "order count") for name, _ in products),
        *(
            Errand(f"Set the price of {name} to {cents + 20} cents", "clerk", "price change", week >= 2)
            for name, cents in products
        ),
        *(Errand(f"Restock the store room with {one} from the supplier", "buyer", UNCOMPILED) for one in goods),
        Errand("Tidy the names of the categories", "clerk", "tidying", is_reviewed=False),
        *TEAMWORK.get(week, []),
    ]
