"""The real settings on a scratch data folder. Only TEST_DATABASE_URL moves the tests off SQLite."""

import atexit
import os
import shutil
import tempfile

for _name in [name for name in os.environ if name.startswith("TASKAGENT_") or name in ("DATABASE_URL", "REDIS_URL")]:
    del os.environ[_name]
os.environ["TASKAGENT_HOME"] = tempfile.mkdtemp(prefix="taskagent-tests-")
atexit.register(shutil.rmtree, os.environ["TASKAGENT_HOME"], ignore_errors=True)
if "TEST_DATABASE_URL" in os.environ:
    os.environ["DATABASE_URL"] = os.environ["TEST_DATABASE_URL"]

from taskagent.settings import *  # noqa: E402, F403
from taskagent.settings import DATABASES, HOME  # noqa: E402

DATABASES["default"]["TEST"] = {"MIGRATE": False}  # see django_db_setup in conftest.py
if "TEST_DATABASE_URL" not in os.environ:
    # A file, since threads cannot wait for each other's locks on an in-memory database.
    DATABASES["default"]["TEST"]["NAME"] = str(HOME / "test.sqlite3")
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF; PRAGMA temp_store=MEMORY"
    DATABASES["default"]["OPTIONS"]["cached_statements"] = 2000  # or savepoints, each named anew, crowd out the queries
WHITENOISE_AUTOREFRESH = True  # or each new test client would list every static file
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
