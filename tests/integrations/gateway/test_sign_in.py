import json
import webbrowser

import httpx2
import pytest

from taskagent.integrations.gateway.command import main
from taskagent.integrations.gateway.sign_in import with_tokens
from taskagent.integrations.gateway.upstream import Upstream, read_servers
from taskagent.tools.errors import SignInNeeded
from taskagent.tools.mcp import link
from tests.server import until

AGENT_TOKEN = "a-fictional-token"


@pytest.fixture
def config(tmp_path, hosted, monkeypatch, dead_url):
    monkeypatch.setenv("TASKAGENT_URL", dead_url)
    monkeypatch.setenv("TASKAGENT_TOKEN", AGENT_TOKEN)
    monkeypatch.setattr(webbrowser, "open", lambda url: httpx2.get(url, follow_redirects=True, trust_env=False))
    monkeypatch.setattr(link, "RETRY_SECONDS", 0)
    path = tmp_path / "servers.json"
    path.write_text(json.dumps({"mcpServers": {"shop": {"url": hosted.url}, "other": {"url": hosted.url}}}))
    return path


def test_a_running_gateway_takes_up_a_sign_in_and_a_sign_out(config, hosted, capsys, request):
    upstream = Upstream([with_tokens(server, config, AGENT_TOKEN) for server in read_servers(config, [])])
    request.addfinalizer(upstream.close)
    assert f"a person must run: taskagent gateway {config} --sign-in shop" in until(
        lambda: "sign-in" in (why := upstream.why_missing("shop__order")) and why
    )
    assert not config.with_suffix(".oauth").exists()

    main([str(config), "--sign-in", "shop"])
    whoami = until(lambda: upstream.find("shop__whoami"))
    hosted.access.clear()
    assert whoami.run({})["content"][0]["text"] == "You sent [hidden]"
    assert (hosted.refreshes, upstream.find("other__whoami")) == (1, None)
    stored = (config.with_suffix(".oauth") / "oauth.sqlite3").read_bytes()
    assert [token for token in hosted.issued if token.encode() in stored] == []

    main([str(config), "--sign-out", "shop"])
    assert (capsys.readouterr().out, hosted.refresh) == ("Signed in to shop.\nSigned out of shop.\n", {})
    with pytest.raises(SignInNeeded, match="--sign-in shop"):
        whoami.run({})
