import re

from hypothesis import example, given
from hypothesis import strategies as st

from taskagent.tools.mcp.names import tool_names

WORDS = st.text("ab_.- 1账", min_size=1, max_size=4) | st.text("ab_", min_size=30, max_size=80)


def test_plain_names_stay_plain():
    assert tool_names("shop", ["pay", "files.read"]) == {"pay": "shop__pay", "files.read": "shop__files_read"}


@given(st.dictionaries(WORDS, st.sets(WORDS, max_size=5), max_size=5))
@example({"a__b": {"c"}, "a": {"b__c", "_b", "x.y", "x_y"}, "a_": {"b"}})
def test_names_are_valid_and_unique_and_end_with_the_tools_own(servers):
    named = [pair for server, tools in servers.items() for pair in tool_names(server, tools).items()]
    assert len({name for _, name in named}) == sum(map(len, servers.values()))
    for own, name in named:
        assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name)
        assert name.endswith(own) or not re.fullmatch(r"[A-Za-z0-9_-]{1,55}", own)
