from tests.manual import documented


def test_commands_are_logged_and_the_export_ends_at_the_verified_head(server):
    token = server.token("admin")
    exported = server.command("audit", "export").stdout
    assert "token.issued" in exported
    assert token not in exported
    head = documented("reference/file-formats.md", "head_of")(exported.splitlines())
    verified = server.command("audit", "verify", "--head", head.upper())
    assert (verified.returncode, verified.stdout) == (0, f"{head}\n")
    refused = server.command("audit", "verify", "--head", "f" * 64)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "No entry has the head" in refused.stderr
