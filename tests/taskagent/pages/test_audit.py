import csv
import io

import pytest
from django.db import connection

from approvals import audit
from tests.driving import approve
from tests.manual import documented

URL = "/settings/audit"


def download(response):
    return response.getvalue()


def test_a_decision_links_to_its_action_and_stays_text(as_admin, admin, ask):
    step = approve(ask(), admin, comment="<b>fine</b>")
    page = as_admin.get(URL).text
    assert f'href="/inbox/{step.action_id}"' in page
    assert "&lt;b&gt;fine" in page


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({}, ["second", "first"]),
        ({"kind": "sample.one"}, ["first"]),
        ({"who": "bo"}, ["second"]),
        ({"q": "报告 100%"}, ["first"]),
        ({"q": "SECOND", "since": "2020-01-01", "until": "9999-12-31"}, ["second"]),
        ({"until": "2020-01-01"}, []),
        ({"since": "yesterday"}, []),
        ({"who": "\0"}, []),
    ],
)
def test_filters(as_admin, query, found):
    audit.append("ann", "sample.one", "first", comment="报告 100%")
    audit.append("bo", "sample.two", "second")
    assert [entry.subject for entry in as_admin.get(URL, {"kind": "sample."} | query).context["page"]] == found


def test_verify_names_a_broken_entry(as_admin):
    assert "is intact" in as_admin.post(f"{URL}/verify", follow=True).text
    with connection.cursor() as cursor:
        cursor.execute("UPDATE approvals_auditentry SET data = '{' WHERE seq = 1")
    assert "Entry 1 was changed." in as_admin.post(f"{URL}/verify", follow=True).text


def test_json_lines_verify_as_the_manual_says(as_admin, monkeypatch):
    monkeypatch.setattr(audit, "BATCH", 2)
    for value in ("报告\u2028\r\n\0", 1e300, {"z": 1.0, "a": [None, 10**30]}):
        audit.append("ann", "sample.one", value, value=value)
    lines = download(as_admin.get(f"{URL}/export.jsonl")).decode().splitlines()
    head_of = documented("reference/file-formats.md", "head_of")
    assert head_of(lines) == audit.head().digest
    with pytest.raises(ValueError, match="breaks"):
        head_of([line.replace("ann", "eve") for line in lines])


def test_csv_is_filtered_and_its_cells_stay_text(as_admin):
    audit.append("@ann", "sample.one", "=1+1")
    content = download(as_admin.get(f"{URL}/export.csv", {"kind": "sample."}))
    [row] = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert (row["actor"], row["subject"]) == ("'@ann", "'=1+1")
    assert as_admin.get(f"{URL}/export.csv", {"since": "never"}).status_code == 400
    assert as_admin.get(f"{URL}/export.pdf").status_code == 404
