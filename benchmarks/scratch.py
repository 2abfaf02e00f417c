"""Runs a measurement in a process of its own, on an empty SQLite database with the shipped rules."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from typing import Any

import django


def measure(module: str, function: str, *args: Any) -> Any:
    """The function is named, since its module can only be imported once Django is set up."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool, tempfile.TemporaryDirectory() as home:
        return pool.submit(_measure, home, module, function, *args).result()


def _measure(home: str, module: str, function: str, *args: Any) -> Any:
    for name in [name for name in os.environ if name.startswith("TASKAGENT_") or name in ("DATABASE_URL", "REDIS_URL")]:
        del os.environ[name]
    os.environ.update(DJANGO_SETTINGS_MODULE="taskagent.settings", TASKAGENT_HOME=home, TASKAGENT_MODEL="scripted")
    django.setup()
    import_module("taskagent.prepare").prepare()
    return getattr(import_module(module), function)(*args)
