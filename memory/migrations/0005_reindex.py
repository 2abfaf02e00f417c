"""Words are read differently now. Every start indexes the active memories that have no terms."""

from typing import Any

from django.db import migrations


def drop_terms(apps: Any, schema_editor: Any) -> None:
    apps.get_model("memory", "Term").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("memory", "0004_audience")]

    operations = [migrations.RunPython(drop_terms, migrations.RunPython.noop)]
