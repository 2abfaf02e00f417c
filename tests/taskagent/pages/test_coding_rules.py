import pytest

from approvals.analysis import Call
from approvals.models import AuditEntry, Rule
from approvals.rules.editing import save_rule, shipped_set
from approvals.rules.files import stamp_of
from taskagent.tasks.verbs.decide import decide
from taskagent.tasks.verbs.outside import present_call

pytestmark = pytest.mark.usefixtures("rules")
ROUTES = {"coding": "/connect/coding-rules", "documentation": "/connect/documentation-hosts"}


@pytest.fixture
def press(as_admin):
    def post(name, **fields):
        return as_admin.post(ROUTES[name], {"seen": stamp_of(*shipped_set(name)), **fields})

    return post


@pytest.fixture
def call(robot):
    keys = iter(range(100))
    return lambda tool, **args: present_call(robot, str(next(keys)), Call(tool, args, cwd="/srv/shop"))


def test_one_press_switches_the_coding_rules_and_is_audited(press, call, admin):
    assert call("Bash", command="pytest").action.status == "pending"
    assert "Saved." in press("coding").text
    assert call("Bash", command="pytest").action.status == "approved"
    switched = AuditEntry.objects.filter(kind="rule.switched")
    assert [entry.actor for entry in switched] == [admin.name] * len(shipped_set("coding"))
    assert not shipped_set("documentation")[0].enabled
    press("coding", off="on")
    assert not any(rule.enabled for rule in shipped_set("coding"))


def test_an_operator_sees_what_would_pass_and_whom_to_ask(as_operator, admin):
    page = as_operator.get("/connect").text
    assert all(words in page for words in ("<code>pytest tests</code>", "docs.python.org", f"Ask {admin.name}."))
    assert "Switch the coding rules on" not in page


def test_passing_what_was_rejected_needs_a_confirmation(press, call, admin):
    decide(call("Bash", command="pytest"), admin, approve=False, revision=1, comment="Not here.")
    warning = press("coding").context["coding"].warning
    assert not any(rule.enabled for rule in shipped_set("coding"))
    press("coding", confirmation=warning.confirmation)
    assert all(rule.enabled for rule in shipped_set("coding"))


def test_only_plain_addresses_on_the_listed_hosts_pass(press, call):
    assert call("WebFetch", url="https://docs.python.org/3/", prompt="Read it").action.status == "pending"
    press("documentation", hosts="https://Docs.Example.com/\r\ngo.dev, go.dev")
    passing = ["https://docs.example.com", "https://docs.example.com/3/library/os.html#os.walk", "https://go.dev/doc/"]
    asking = [
        "https://docs.python.org/3/",
        "http://docs.example.com/",
        "https://docs.example.com/?q=orders",
        "https://docs.example.com/a;orders=7",
        "https://docs.example.com/%3Fq",
        "https://docs.example.com/" + "b3JkZXJz" * 6,
        "https://docs.example.com/" + "orders/" * 30,
        "https://docs.example.com.example.net/",
        "https://docs.example.com@example.net/",
        "https://docs.example.com:8443/",
        "https://docs.example.com/\n",
        "https://my.docs.example.com/",
        "https://docs-example.com/",
        "https://d\u043ecs.example.com/",
    ]
    statuses = {
        url: call("WebFetch", url=url, prompt="How do I list a folder?").action.status for url in passing + asking
    }
    assert [url for url, status in statuses.items() if status == "approved"] == passing
    assert call("WebFetch", url=passing[0], method="POST", body="orders").action.status == "pending"
    assert press("documentation", off="on").context["documentation"].hosts == ["docs.example.com", "go.dev"]
    assert call("WebFetch", url=passing[0]).action.status == "pending"


@pytest.mark.parametrize(
    ("hosts", "cause"),
    [
        ("*.example.com", "in full"),
        ("d\u043ecs.example.com", "can look like"),
        ("xn--dcs-sed.example.com", "can look like"),
        ("example.com/docs", "any path or port"),
        ('a.com"]||true||["', "any path or port"),
        ("192.0.2.7", "any path or port"),
        ("", "at least one"),
        (" ".join(f"docs{number}.example.com" for number in range(100)), "too many"),
    ],
    ids=range(8),
)
def test_a_bad_list_is_refused_and_kept(press, hosts, cause):
    form = press("documentation", hosts=hosts).context["documentation"].form
    assert cause in form.non_field_errors()[0]
    assert form["hosts"].value() == hosts
    assert not shipped_set("documentation")[0].enabled


def test_an_edit_in_the_rule_editor_is_neither_overwritten_nor_lost(press, as_admin):
    [rule] = shipped_set("documentation")
    seen = stamp_of(rule)
    rule.condition += ' && agent == "laptop"'
    save_rule(rule)
    assert "Someone else changed" in press("documentation", hosts="go.dev", seen=seen).text
    press("documentation", hosts="go.dev")
    assert Rule.objects.get(pk=rule.pk).condition.endswith('in ["go.dev"] && agent == "laptop"')
    rule.condition = 'args.url == "https://go.dev/"'
    save_rule(rule)
    assert "its hosts cannot be shown here" in as_admin.get("/connect").text
    assert "Someone else has rewritten" in press("documentation", hosts="go.dev").text
