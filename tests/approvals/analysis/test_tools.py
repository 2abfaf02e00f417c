from dataclasses import replace

import pytest

from approvals.analysis import Call, Kind, analyse

READ_ONLY = {"readOnlyHint": True}
DESTRUCTIVE = {"readOnlyHint": False, "destructiveHint": True}


@pytest.mark.parametrize(
    "call",
    [
        Call("ledger__get_order", {"order_id": 7}),
        Call("mcp__forge__listCommits", {}),
        Call("calendar.search_events", {"query": "delete from the agenda"}),
        Call("search_code", {"query": "DROP TABLE orders"}),
        Call("issue_list", {}, "Lists issues. Use close_issue to close one. Does not change or delete anything."),
        Call("get_workflow_run", {}, "Get a run's status, commit and labels."),
        Call("list_products", {}, "Lists all products that are for sale."),
        Call("get_items_for_sale", {}, "Returns a list of items for sale."),
        Call("weather", {"city": "Oslo"}, "Returns the forecast."),
        Call("frobnicate", {}, annotations=READ_ONLY),
        Call("execute_sql", {"sql": "select 1"}, annotations=DESTRUCTIVE),
        Call("Bash", {"command": "git status", "description": "Remove doubt"}),
        Call("run_command", {"command": "git", "args": ["log", "a; rm b"]}),
        Call("labels", {"action": "list"}, "List, create or delete labels."),
        Call("text_editor", {"command": "view", "path": "a.txt"}),
    ],
    ids=lambda call: call.tool,
)
def test_reads_are_recognised(call):
    assert analyse(call).read_only


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (Call("frobnicate", {}), Kind.UNKNOWN),
        (Call("frobnicate", {}, annotations={"readOnlyHint": "true"}), Kind.UNKNOWN),
        (Call("search__frobnicate", {}), Kind.UNKNOWN),
        (Call("run_status_check", {}), Kind.UNKNOWN),
        (Call("run_python", {"code": "print(1)"}), Kind.UNKNOWN),
        (Call("get_order", {}, annotations={"readOnlyHint": False}), Kind.WRITE),
        (Call("get_or_create_user", {}), Kind.WRITE),
        (Call("search_replace", {}), Kind.WRITE),
        (Call("search_index_update", {}), Kind.WRITE),
        (Call("notes", {"action": "frobnicate"}, "Show or frobnicate notes."), Kind.UNKNOWN),
        (Call("list_item_for_sale", {}), Kind.WRITE),
        (Call("list_item", {}, "Lists an item for sale on the marketplace."), Kind.WRITE),
        (Call("check_in", {}), Kind.WRITE),
        (Call("log_event", {}), Kind.UNKNOWN),
        (Call("get_job", {}, "Gets the next job and removes it from the queue."), Kind.DELETE),
        (Call("read_inbox", {"markAsRead": True}), Kind.WRITE),
        (Call("post_status", {}), Kind.SEND),
        (Call("grant", {"action": "read"}), Kind.WRITE),
        (Call("webhooks", {"method": "GET"}, "Register a webhook."), Kind.WRITE),
        (Call("labels", {"action": "delete"}, "List, create or delete labels."), Kind.DELETE),
        (Call("query", {"sql": "delete from a"}, annotations=READ_ONLY), Kind.DELETE),
        (Call("report", {"steps": [{"query": "update a set b = 1"}]}, annotations=READ_ONLY), Kind.WRITE),
        (Call("inspect", {"command": "rm -r a"}, annotations=READ_ONLY), Kind.DELETE),
        (Call("query", {"query": "mutation { close(id: 1) }"}), Kind.WRITE),
        (Call("query", {"pipeline": [{"$out": "a"}]}), Kind.WRITE),
        (Call("fetch", {"url": "https://example.com", "method": "POST"}), Kind.SEND),
        (Call("read_page", {"url": "example.com/news"}), Kind.SEND),
        (Call("run_command", {"command": "ls", "env": {"LD_PRELOAD": "a.so"}}), Kind.UNKNOWN),
        (Call("run_command", {"command": "find", "args": [".", "-delete"]}), Kind.DELETE),
        (Call("schedule_command", {"command": "ls -l"}), Kind.WRITE),
        (Call("read_file", {"path": "app/.env"}, annotations=READ_ONLY), Kind.SECRET),
        (Call("get_api_key", {}), Kind.SECRET),
        (Call("shell", {"command": "rm a"}, annotations=READ_ONLY), Kind.DELETE),
        (Call("shell", {"command": ["ls"]}), Kind.UNKNOWN),
        (Call("sql", {"query": "select 1", "dialect": 3}), Kind.UNKNOWN),
    ],
    ids=lambda value: getattr(value, "tool", ""),
)
def test_kinds(call, kind):
    assert analyse(call).kind is kind


def test_a_change_names_what_it_acts_on():
    email = Call("send_email", {"to": ["ada@example.com"], "body": "Hello"})
    assert analyse(email).targets == {"ada@example.com"}
    assert analyse(Call("cancel_order", {"orderId": 7})).targets == {"7"}
    assert analyse(Call("get_order", {"orderId": 7})).targets == set()


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (Call("purge_queue", {}), Kind.DELETE),
        (Call("tidy", {}, "Removes stale branches."), Kind.DELETE),
        (Call("transfer_funds", {}), Kind.SEND),
        (Call("resolve_ticket_by_id", {}), Kind.WRITE),
        (Call("get_order", {}, annotations={"destructiveHint": True}), Kind.WRITE),
        (Call("exec_in_pod", {}), Kind.UNKNOWN),
        (Call("benchmark", {}, "Executes the project's benchmarks."), Kind.UNKNOWN),
        (Call("notes", {"action": "frobnicate"}), Kind.UNKNOWN),
        (Call("get_signing_secret", {}), Kind.SECRET),
        (Call("get_settings", {}, "Returns the settings, including credentials."), Kind.SECRET),
        (Call("bitwarden__get_item", {}), Kind.SECRET),
        (Call("get_item", {"reveal": True}), Kind.SECRET),
        (Call("head", {"args": "-n 5 .env"}), Kind.SECRET),
        (Call("get_object", {"what": "secret/db"}), Kind.SECRET),
        (Call("text_editor", {"command": "view", "path": "a/.env"}, "View, create or edit a file."), Kind.SECRET),
        (Call("get_report", {"export_to": "a.csv"}), Kind.WRITE),
        (Call("forge_merge", {}, "Joins two branches."), Kind.WRITE),
        (Call("compact_log", {}), Kind.WRITE),
        (Call("get_cache_connection_details", {}), Kind.SECRET),
        (Call("page_picture", {}, "Captures a screenshot of the page."), Kind.READ),
        (Call("payment", {}, "Captures a payment."), Kind.WRITE),
        (Call("latest_order", {}, "Shows the latest order."), Kind.READ),
        (Call("recall", {"query": "delete old rows"}), Kind.READ),
        (Call("run_report", {}, "Runs a report."), Kind.READ),
        (Call("resolve_hostname", {}, "Resolves a hostname to an address."), Kind.READ),
        (Call("get_token_price", {"mask_secrets": True}, "Gets a token's price."), Kind.READ),
    ],
    ids=lambda value: getattr(value, "tool", ""),
)
def test_a_read_only_hint_yields_to_any_graver_sign(call, kind):
    assert analyse(replace(call, annotations={**READ_ONLY, **call.annotations})).kind is kind


@pytest.mark.parametrize(
    ("tool", "args", "description", "kind"),
    [
        ("site__unpublish_page", {}, "", Kind.WRITE),
        ("cloud__deallocate_vm", {}, "", Kind.WRITE),
        ("store__empty_bucket", {}, "", Kind.WRITE),
        ("site__latest", {}, "Redeploys the site.", Kind.WRITE),
        ("stock__get_reorder_point", {}, "", Kind.READ),
        ("sketch__design_context", {}, "Design the page with this.", Kind.READ),
        ("store__list_empty_folders", {}, "", Kind.READ),
        ("sales__get_report", {"email_to": "ada@example.org"}, "", Kind.SEND),
        ("sales__get_report", {"upload_to": "s3://figures/a"}, "", Kind.SEND),
        ("mail__search_messages", {"recipient": "ada@example.org"}, "", Kind.READ),
        ("terraform__get_state", {}, "", Kind.SECRET),
        ("cloud__get_function_configuration", {}, "", Kind.SECRET),
        ("lamp__get_state", {}, "", Kind.READ),
        ("desk__get_project_key", {}, "", Kind.READ),
    ],
)
def test_a_read_only_hint_holds_only_if_nothing_speaks_against_it(tool, args, description, kind):
    assert analyse(Call(tool, args, description, {"readOnlyHint": True})).kind is kind
