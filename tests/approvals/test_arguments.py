import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from approvals.arguments import changes, conform, defaults_for, left_to_defaults, with_defaults
from approvals.values import require_storable, storable
from memory.compiler.runs import completed

SCHEMA = {
    "type": "object",
    "properties": {
        "amount": {"type": "integer"},
        "currency": {"type": "string", "default": "EUR"},
        "urgent": {"anyOf": [{"type": "boolean"}, {"type": "null"}], "default": None},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
    },
    "required": ["amount"],
    "$defs": {"Line": {"type": "object", "properties": {"count": {"type": "integer", "default": 1}}}},
}
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(st.characters()), inner),
    max_leaves=8,
)


def test_the_compiler_can_fill_in_the_defaults_that_the_gate_would():
    args = {"amount": 12, "lines": [{}, {"count": 2}]}
    assert completed(args, defaults_for(conform(args, SCHEMA), SCHEMA)) == with_defaults(args, SCHEMA)


def test_arguments_are_coerced_without_loss_and_their_defaults_kept_apart():
    args = conform({"amount": "12", "urgent": "true", "lines": '[{}, {"count": 2.0}]'}, SCHEMA)
    assert args == {"amount": 12, "urgent": True, "lines": [{}, {"count": 2}]}
    assert left_to_defaults(args, SCHEMA) == {"lines[0].count": 1, "currency": "EUR"}


def test_a_required_argument_gets_its_default():
    assert conform({}, SCHEMA | {"required": ["currency"]}) == {"currency": "EUR"}


def test_a_default_that_contains_itself_ends():
    schema = {"properties": {"next": {"$ref": "#/$defs/Node"}}, "$defs": {}}
    schema["$defs"]["Node"] = {"default": {}, "properties": {"next": {"$ref": "#/$defs/Node"}}}
    assert with_defaults(conform({}, schema), schema) == {"next": {"next": {}}}


@pytest.mark.parametrize(
    ("part", "good", "bad"),
    [
        ({"pattern": r"^\p{Lu}\p{Ll}+$"}, "Émile", "émile"),
        ({"pattern": r"^\<(\d+)-\1\>$"}, "<12-12>", "<12-13>"),
        ({"pattern": r"^(?<kind>ab)\:\/$"}, "ab:/", "ab-/"),
        ({"pattern": r"^(?!\.)(\w+-?)+@$"}, "a-b@", "a" * 60),
        ({"pattern": r"^(?P<word>\w+)\Z"}, "café", "a b"),
        ({"type": "string", "pattern": "("}, "left to the tool", 1),
        (
            {"patternProperties": {r"^\p{L}$": {"type": "null"}}, "additionalProperties": False},
            {"é": None},
            {"1": None},
        ),
        ({"patternProperties": {r"^\p{L}$": {"type": "null"}}}, {"1": 1}, {"é": 1}),
        ({"maximum": 5, "exclusiveMaximum": True}, 4, 5),
        ({"maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ({"properties": {"b": {"required": True}, "c": {"required": False}}}, {"b": 1}, {"c": 1}),
        ({"items": [{"type": "null"}], "additionalItems": False}, [None], [None, None]),
        ({"type": "STRING", "required": None, "properties": [], "examples": "a"}, "a", 1),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"allOf": [{"type": "string"}], "nullable": True}, None, 1),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"type": ["int", "integer", "null"]}, 1, "a"),
        ({"items": [{"type": "str"}, {"$ref": "#/properties/a/items/0"}]}, ["a", "b"], ["a", 1]),
        ({"properties": {"b": {"minimum": 1, "default": 0}}}, {}, {"b": 0}),
    ],
)
@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_schemas_as_servers_write_them(draft, part, good, bad):
    schema = draft | {"type": "object", "properties": {"a": part}}
    assert conform({"a": good}, schema) == {"a": good}
    with pytest.raises(ValidationError, match=r"^\[.“a"):
        conform({"a": bad}, schema)


def test_text_that_looks_like_a_number_stays_text():
    assert conform({"amount": 1, "currency": "978"}, SCHEMA)["currency"] == "978"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({}, "“amount” is required"),
        ({"amount": "12.5"}, "“amount” must be a whole number"),
        ({"amount": 1, "lines": [{"count": "x"}]}, "lines.0.count"),
        ({"amount": 1, "currency": "a\0b"}, "NUL"),
        ({"amount": float("nan")}, "not finite"),
        ({"amount": 1, "currency": "x" * 1_000_001}, "1 MB"),
        ([], "JSON object"),
    ],
)
def test_a_refusal_names_its_cause(args, cause):
    with pytest.raises(ValidationError) as refusal:
        conform(args, SCHEMA)
    assert cause in refusal.value.messages[0]


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "http://127.0.0.1:0/schema"},
        {"$ref": "#"},
        {"type": "banana"},
        {"properties": 3},
        {"anyOf": 3},
    ],
)
def test_a_broken_schema_is_blamed_on_the_tool(schema):
    with pytest.raises(ValidationError, match="schema is broken"):
        conform({"a": "b"}, schema)


def test_changes_tell_true_from_one_and_absent_from_null():
    assert changes({"a": 1, "b": None, "c": "same"}, {"a": True, "c": "same"}) == {
        "a": {"before": 1, "after": True},
        "b": {"before": None},
    }


@given(json_values)
def test_any_result_can_be_made_storable(value):
    safe = storable(value)
    require_storable(safe, "result")
    assert storable(safe) == safe


TEXT, NULL = {"type": "string"}, {"type": "null"}


@pytest.mark.parametrize(
    ("schema", "value", "sentence"),
    [
        ({"minLength": 1, "title": "Message"}, "", "“a” (Message) must not be empty."),
        ({"minItems": 1, "title": "A"}, [], "“a” must not be empty."),
        ({"minLength": 3}, "x", "“a” is too short: it needs at least 3 characters."),
        ({"maxLength": 1}, "xx", "“a” is too long: the limit of characters is 1."),
        ({"maxItems": 1}, [1, 2], "“a” has too many items: the limit is 1."),
        ({"maximum": 5}, 6, "“a” must be at most 5."),
        ({"minimum": 0, "exclusiveMinimum": True}, 0, "“a” must be more than 0."),
        ({"multipleOf": 0.01}, 0.001, "“a” must be a multiple of 0.01."),
        ({"enum": ["EUR", 1]}, "x", '“a” must be one of: "EUR", 1.'),
        ({"const": True}, False, "“a” must be true."),
        ({"pattern": "^A-{1}$"}, "x", "“a” must match the pattern ^A-{1}$."),
        ({"type": ["array", "boolean"]}, 1, "“a” must be a list or true or false."),
        ({"anyOf": [TEXT, NULL]}, 1, "“a” must be text or null."),
        ({"anyOf": [TEXT | {"minLength": 1}, NULL]}, "", "“a” must not be empty."),
        ({"oneOf": [{"const": 1}, {"const": 2}]}, 3, "“a” must be one of: 1, 2."),
        ({"oneOf": [{}, {}]}, 3, "“a” fits several forms, and must fit exactly one."),
        ({"anyOf": [{"required": ["b"]}, {"required": ["c"]}]}, {}, "“a” needs one or more of these fields: b, c."),
        ({"anyOf": [{"minimum": 5}, {"maximum": 1}]}, 3, "“a” has none of the forms that are allowed."),
        ({"items": {"required": ["b", "c"]}}, [{"b": 1}], "“a.0.c” is required."),
        ({"dependentRequired": {"b": ["c"]}}, {"b": 1}, "“a.c” is required when “b” is given."),
        (
            {"properties": {"b": {}}, "additionalProperties": False},
            {"c": 1},
            "“a.c” is not a known field. These are: b.",
        ),
        ({"propertyNames": {"maxLength": 1}}, {"bb": 1}, "“a.bb” is not an allowed name."),
        ({"contains": TEXT}, [1], "“a” lacks an item of the kind that it must have."),
        ({"prefixItems": [{}], "items": False}, [1, 2], "“a” has more items than are allowed."),
        ({"not": TEXT}, "x", "“a” has a value that is not allowed."),
    ],
)
def test_a_misfit_is_a_plain_sentence_that_names_the_field(schema, value, sentence):
    with pytest.raises(ValidationError) as refusal:
        conform({"a": value}, {"properties": {"a": schema}})
    assert refusal.value.messages == [sentence]
