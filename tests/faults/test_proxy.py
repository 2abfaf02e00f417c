import re
import sqlite3
from contextlib import closing

import pytest


@pytest.mark.parametrize(("proxy", "is_believed"), [("127.0.0.0/8", True), ("192.0.2.1", False)])
def test_only_a_trusted_proxy_tells_the_clients_address_and_scheme(server, proxy, is_believed):
    server.env |= {"TASKAGENT_PUBLIC_URL": "https://agents.example.com", "FORWARDED_ALLOW_IPS": proxy}
    server.start()
    headers = {"Host": "agents.example.com", "X-Forwarded-For": "203.0.113.7", "X-Forwarded-Proto": "https"}
    path = server.http.get("/", headers=headers).headers["Location"]
    page = server.http.get(path, headers=headers)
    assert page.status_code == 200
    assert ("Strict-Transport-Security" in page.headers) == is_believed

    token = re.search(r"csrftoken=(\w+)", page.headers["Set-Cookie"])[1]
    headers |= {"Origin": "https://agents.example.com", "Cookie": f"csrftoken={token}", "X-CSRFToken": token}
    server.http.post(path, headers=headers, data={"username": "nobody", "password": "a guess"})
    with closing(sqlite3.connect(server.home / "taskagent.sqlite3")) as database:
        [[address]] = database.execute("SELECT address FROM accounts_failedsignin")
    assert address == ("203.0.113.7" if is_believed else "127.0.0.1")
