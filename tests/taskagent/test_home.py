import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest


@pytest.mark.parametrize("exists", [False, True])
def test_other_users_cannot_read_the_database_in_a_folder_that_is_open_to_them(tmp_path, exists):
    path = tmp_path / "taskagent.sqlite3"
    tmp_path.chmod(0o755)
    if exists:
        path.touch()
        path.chmod(0o644)
    env = os.environ | {"TASKAGENT_HOME": str(tmp_path), "DATABASE_URL": ""}
    subprocess.run([sys.executable, "-c", "import taskagent.settings"], env=env, umask=0o022, check=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE sessions (key)")
        assert [file.stat().st_mode & 0o777 for file in tmp_path.glob("taskagent.sqlite3*")] == [0o600] * 3
