"""The demo history's scripted model.

It sees only its prompt, and repeats each mistake until a memory there warns it.
"""

import json
import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from taskagent.tools.llm import Prompt, Reply, ToolCall

NAME = "scripted stand-in"
CHARACTERS_PER_TOKEN = 4
INPUT_PRICE, OUTPUT_PRICE = 3, 15  # made up, in dollars for a million tokens

Move = tuple[str, str, dict[str, Any]]  # why, a tool and its arguments
Script = Generator[Move, str, str]  # is sent each call's outcome, and returns the result


@dataclass(frozen=True)
class StandIn:
    supplier: str

    def __call__(self, prompt: Prompt) -> Reply:
        script = self._script(prompt)
        try:
            why, tool, args = next(script)
            for turn in prompt.turns:
                for _, outcome in turn.outcomes:
                    why, tool, args = script.send(outcome)
        except StopIteration as finished:
            return _reply(prompt, finished.value, [])
        return _reply(prompt, why, [ToolCall(f"call{len(prompt.turns) + 1}", tool, args, why)])

    def _script(self, prompt: Prompt) -> Script:
        scripts: dict[str, Callable[..., Script]] = {
            r"Count the orders for (.+)": _count_orders,
            r"Set the price of (.+) to (\d+) cents": _set_price,
            r"Tidy the names of the categories": _tidy_categories,
            r"Put the categories in capitals": _capitalise_categories,
            r"Restock the store room with (\w+) from the supplier": self._restock,
            r"Find the best seller": _find_best_seller,
            r"Write a line for the shop window": _write_line,
        }
        objections = [turn.said for turn in prompt.turns if not turn.outcomes]
        told = "\n".join([prompt.instructions, prompt.opening, *objections])
        goal = told.partition("## Goal\n")[2].partition("\n")[0].removeprefix("> ")
        for wording, script in scripts.items():
            if match := re.fullmatch(wording, goal):
                return script(told, *match.groups())
        return _give_up()

    def _restock(self, told: str, goods: str) -> Script:
        answer = yield "Ask the supplier.", "http_fetch", {"url": f"{self.supplier}/stock/{goods}"}
        if not (days := re.search(r"delivery_days\D+(\d+)", answer)):
            return f"The supplier does not stock {goods}, so nothing was ordered."
        order = "Place the order.", "send_email", _order(goods, 40 if "at most 40" in told else 500)
        if "was rejected" in (yield order):
            yield "Order as many as will fit.", "send_email", _order(goods, 40)
        return f"Ordered {goods}." + (f" It arrives in {days[1]} days." if "when it arrives" in told else "")


def _count_orders(told: str, product: str) -> Script:
    yield "See what tables there are.", "describe_database", {"connection": "shop"}
    if "no such column" not in told.partition("## Blockers")[0]:
        yield "Count them.", *_sql(f"SELECT count(*) AS orders FROM orders WHERE product = '{product}'")
    query = f"SELECT count(*) AS orders FROM orders JOIN products ON products.id = product_id WHERE name = '{product}'"
    answer = yield "Count them, by the product's name.", *_sql(query)
    return f"{product} has had {_rows(answer)[0]['orders']} orders."


def _set_price(told: str, product: str, cents: str) -> Script:
    yield "Change the price.", *_sql(f"UPDATE products SET price_cents = {cents} WHERE name = '{product}'")
    return f"{product} now costs {cents} cents."


def _tidy_categories(told: str) -> Script:
    yield "Trim stray spaces.", *_sql("UPDATE categories SET name = trim(name) WHERE name <> trim(name)")
    return "The names are tidy."


def _capitalise_categories(told: str) -> Script:
    yield "Rename them.", *_sql("UPDATE categories SET name = upper(name)")
    return "They are in capitals."


def _find_best_seller(told: str) -> Script:
    query = "SELECT name FROM orders JOIN products ON products.id = product_id GROUP BY name ORDER BY count(*) DESC"
    answer = yield "Rank the products by their orders.", *_sql(f"{query} LIMIT 1")
    return _handed_in({"product": _rows(answer)[0]["name"]}, "It has the most orders.")


def _write_line(told: str) -> Script:
    line = "Everybody's favourite is back on the shelf."
    yield "Keep the line as a file.", "write_file", {"path": "window.md", "content": line}
    return _handed_in({"line": line}, "Written.") if "Your result came back" in told else line


def _give_up() -> Script:
    yield from ()
    return "The stand-in has no script for this."


def _sql(query: str) -> tuple[str, dict[str, Any]]:
    return "sql", {"connection": "shop", "query": query}


def _order(goods: str, boxes: int) -> dict[str, Any]:
    signature = "The shop" if boxes <= 40 else "[Your name]"  # the order that is too large is careless too
    body = f"Please send {boxes} boxes.\n\n{signature}"
    return {"to": ["supplier@example.com"], "subject": f"Order of {goods}", "body": body}


def _rows(answer: str) -> Any:
    result = json.loads(answer)
    return [row if isinstance(row, dict) else dict(zip(result["columns"], row, strict=True)) for row in result["rows"]]


def _handed_in(conclusions: dict[str, str], summary: str) -> str:
    return json.dumps({"conclusions": conclusions, "evidence": {"summary": summary, "steps": [1]}, "confidence": 0.9})


def _reply(prompt: Prompt, text: str, calls: list[ToolCall]) -> Reply:
    tools = [(tool.name, tool.description, tool.schema) for tool in prompt.tools]
    heard = f"{prompt.instructions}{prompt.opening}{prompt.turns}{tools}"
    read, written = len(heard) // CHARACTERS_PER_TOKEN, len(f"{text}{calls}") // CHARACTERS_PER_TOKEN
    return Reply(text, calls, "", NAME, read, written, Decimal(read * INPUT_PRICE + written * OUTPUT_PRICE) / 10**6)
