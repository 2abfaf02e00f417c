from typing import Any

import psycopg
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError

from taskagent.prepare import prepare
from taskagent.upkeep import schema


class Command(BaseCommand):
    """Prepares the data folder first, and reports what a person can fix without a traceback."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self.prepare()
            return super().execute(*args, **options)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        except PermissionDenied as error:
            raise CommandError(error) from error
        except (DatabaseError, psycopg.Error) as error:
            raise CommandError(f"The database cannot be used: {error}") from error

    def prepare(self) -> None:
        schema.reach()
        prepare()
