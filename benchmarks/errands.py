"""Five invented kinds of task at a community centre: their tools, and the calls that each task should make."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

Call = tuple[str, dict[str, Any]]
TOWNS = ["Ashby", "Brill", "Corfe", "Dent", "Elham", "Frome", "Goole", "Hythe", "Ilkley", "Jarrow"]


class Errand(NamedTuple):
    goal: str
    replies: list[list[Call]]  # as few as a model could do it in

    @property
    def calls(self) -> list[Call]:
        return [call for reply in self.replies for call in reply]


def get_loan(loan: str) -> Any:
    draw = random.Random(loan)
    return {"loan": loan, "member": f"M-{draw.randint(1000, 9999)}", "copy": f"C-{draw.randint(1000, 9999)}"}


def list_tools_out(email: str) -> Any:
    draw = random.Random(email)
    tags = draw.sample(range(1000, 9999), draw.randint(2, 4))
    return [{"tag": f"T-{tag}", "kind": draw.choice(["drill", "ladder", "saw"])} for tag in tags]


def list_vans(town: str, seats: int) -> Any:
    draw = random.Random(f"{town}{seats}")
    prices = draw.sample(range(30, 200), draw.randint(2, 6))
    return [{"van": f"V-{draw.randint(1000, 9999)}", "price": price} for price in prices]


def get_locker(number: int) -> Any:
    return {"number": number, "holder": f"holder{random.Random(number).randint(1000, 9999)}@example.com"}


READS: dict[str, Callable[..., Any]] = {
    read.__name__: read for read in (get_loan, list_tools_out, list_vans, get_locker)
}


def renew(draw: random.Random) -> Errand:
    loan = get_loan(f"L-{draw.randint(1000, 9999)}")
    extension = {"member": loan["member"], "copy": loan["copy"]}
    return Errand(f"Renew loan {loan['loan']}", [[("get_loan", {"loan": loan["loan"]})], [("extend_loan", extension)]])


def water(draw: random.Random) -> Errand:
    bed, minutes = draw.randint(100, 999), draw.randint(5, 60)
    return Errand(f"Water bed {bed} for {minutes} minutes", [[("open_valve", {"bed": bed, "minutes": minutes})]])


def check_in(draw: random.Random) -> Errand:
    email = f"member{draw.randint(1000, 9999)}@example.com"
    returns: list[Call] = [("check_in_tool", {"tag": one["tag"]}) for one in list_tools_out(email)]
    return Errand(f"Check in every tool borrowed by {email}", [[("list_tools_out", {"email": email})], returns])


def hire(draw: random.Random) -> Errand:
    wanted: dict[str, Any] = {"town": draw.choice(TOWNS), "seats": draw.randint(2, 17)}
    cheapest = min(list_vans(**wanted), key=lambda van: van["price"])
    goal = "Hire the cheapest van in {town} with {seats} seats".format(**wanted)
    return Errand(goal, [[("list_vans", wanted)], [("hire_van", {"van": cheapest["van"]})]])


def remind(draw: random.Random) -> Errand:
    locker = get_locker(number := draw.randint(100, 999))
    note = {"to": locker["holder"], "text": f"Please empty locker {number} this week."}
    goal = f"Remind the holder of locker {number} to empty it"
    return Errand(goal, [[("get_locker", {"number": number})], [("send_note", note)]])


KINDS = (renew, water, check_in, hire, remind)


def result_of(tool: str, args: dict[str, Any]) -> Any:
    return READS[tool](**args) if tool in READS else {"done": True}
