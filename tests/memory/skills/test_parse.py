from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.skills.document import Document
from memory.skills.errors import InvalidSkill
from memory.skills.parse import parse


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \t\n"])
def test_files_read_the_same_however_they_were_saved(source, encoding, line_end):
    assert parse(source.replace("\n", line_end).encode(encoding)).model_dump() == parse(source).model_dump()


def test_accents_read_the_same_however_they_are_stored(source):
    assert parse(source.replace("Refunds", "Cafe\u0301")).description.startswith("Caf\xe9")


def test_another_encoding_is_named_and_not_guessed(source):
    with pytest.raises(InvalidSkill, match=r"Line 6.*UTF-8"):
        parse(source.encode("gbk"))


def test_only_the_spellings_of_json_are_converted():
    values = Document("a: [NO, 010, 12:30, 2031-01-02, '7', 7, -1.5, true, null]").data["a"]
    assert values == ["NO", "010", "12:30", "2031-01-02", "7", 7, -1.5, True, None]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    tool: find", "\ttool: find", "Line 14: this is not valid YAML"),
        ("    tool: find\n", "", r"Line 13, steps\[0\].tool: this field is required"),
        ("    tool: find", "    tool: find\n    tool: pay", "Line 14.*given again on line 15"),
        ("    tool: pay", "    tool: pay\n    each: x", r"Line 24, steps\[1\].each: there is no such field"),
        ("tool: find", "tool: !!python/name:len x", "Line 14.*tags"),
        ("tool: find", 'tool: "\\0"', "Line 14.*NUL"),
        ("tool: find", "tool: \a", r"Line 14.*U\+0007"),
        ("tool: find", "tool:\xa0find", "no-break spaces"),
        ("id: payment", "id: orders", "Line 22.*orders is taken"),
        ("${{ count }}", "${{ total }}", r"Line 18, steps\[0\].args.limit: total is not a parameter"),
        ("${{ count }}", "${{ count + }}", "Line 18.*not valid CEL"),
        ("${{ count }}", "${{ count }", "Line 18.*not closed"),
        ("${{ count }}", "${{ open(count) }}", "Line 18.*no function open"),
        ("${{ count }}", "${{ [1]" + ".map(x, x)" * 4 + " }}", "Line 18.*3 loops"),
        ("default: 1", "default: many", "Line 10.*not a valid integer"),
        ("Refund {customer}", "Refund {client}", "Line 4.*not among the parameters"),
        ("Refund {customer}", "Refund someone", "Line 4.*has no default"),
        ("Refund {customer}", "'{customer}'", "Line 4.*words of its own"),
        ("example: Refund Tess", "example: Pay Tess", "Line 7, example"),
    ],
)
def test_errors_name_the_line_and_the_field(source, old, new, message):
    with pytest.raises(InvalidSkill, match=message):
        parse(source.replace(old, new))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a skill is a YAML mapping"),
        ("#" * 100_001, "at most 100,000 bytes"),
        ("a: " + "[" * 5000, "at most 20 deep"),
        ("a: &a [*a]", "aliases"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "aliases"),
    ],
    ids=["empty", "size", "nesting", "cycle", "aliases"],
)
def test_limits(text, message):
    with pytest.raises(InvalidSkill, match=message):
        parse(text)


@given(start=st.integers(0, 750), length=st.integers(0, 20), noise=st.text("{}[]:-$*&!'\"\n x1", max_size=4))
def test_a_damaged_file_is_a_skill_or_a_clear_error(source, start, length, noise):
    with suppress(InvalidSkill):
        assert parse(source[:start] + noise + source[start + length :]).steps


def test_the_example_in_the_manual_is_a_skill():
    manual = (Path(__file__).parents[3] / "docs/reference/skill-format.md").read_text()
    skill = parse(manual.split("```yaml\n")[1].split("```")[0])
    assert skill.match(skill.example) == {"customer": "customer7@example.com"}
