import re

import pytest
import yaml

from memory.skills.agent_skill import for_procedure, for_skill
from memory.skills.parse import parse


def read(file):
    _, front, body = file.split("---", 2)
    return yaml.safe_load(front), body


def test_a_skill_says_when_to_use_it_and_approves_no_tool(source):
    front, body = read(for_skill(parse(source)))
    assert front.pop("description").startswith("Refunds a customer's latest orders. Use it when asked: “Refund {cus")
    assert front == {"name": "refund", "compatibility": "Needs these tools: find, pay."}
    assert "\n2. Call pay. Pay them back.\n   - amount: {total}\n" in body


def test_called_skills_are_written_out_once(make):
    outer = make({"id": "a", "skill": "inner"})
    inner = make({"id": "mail", "args": {"body": "Hi\n# Bye"}}, {"id": "b", "skill": "main"}, name="inner")
    front, body = read(for_skill(outer, {"inner": inner, "main": outer}))
    assert re.findall("^## The skill (.*)", body, re.MULTILINE) == ["inner"]
    assert "\n# Bye" not in body
    assert "mail" in front["compatibility"]


@pytest.mark.parametrize("title", ["Weekly report", "周报", "-a--b-", "long " * 400, "Café: 'x'\n---\nname: y", "2031"])
def test_any_procedure_gives_valid_front_matter(title):
    front, body = read(for_procedure(title, "1. sql\n2. send_email"))
    assert re.fullmatch(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*", front["name"])
    assert 0 < len(front["description"]) <= 1024
    assert body.endswith("\n\n1. sql\n2. send_email\n")
