from django.core.management import call_command

from taskagent.management import base


def test_what_is_imported_can_be_exported(db, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(base.Command, "prepare", lambda self: None)  # the test database is already migrated
    file = tmp_path / "memories.jsonl"
    file.write_text('{"kind": "fact", "text": "Offices close at six"}\n')
    call_command("memories", "import", str(file))
    assert "Added: 1." in capsys.readouterr().out
    call_command("memories", "export", "--format", "csv")
    assert "fact,Offices close at six,active" in capsys.readouterr().out
