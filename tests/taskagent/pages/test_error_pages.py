import pytest


@pytest.mark.parametrize(
    ("query", "host"), [("a=1&" * 20_000, "testserver"), ("", "elsewhere.example.com")], ids=["query", "host"]
)
def test_a_request_that_cannot_be_read_is_explained_to_a_stranger(client, query, host):
    page = client.get(f"/sign-in?{query}", headers={"Host": host})
    assert page.status_code == 400
    assert "This request cannot be read" in page.text


def test_it_is_explained_in_the_readers_language(as_admin):
    page = as_admin.get("/settings/audit/export.csv?since=soon", headers={"Accept-Language": "zh-CN"})
    assert page.status_code == 400
    assert "无法读取此请求" in page.text
