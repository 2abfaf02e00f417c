from typing import Any

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

AIDED = "A model chose this skill"


def mark_aided(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """The other reason that tasks kept, a skill's probation, is now read from the skill."""
    tasks: Any = apps.get_model("tasks", "Task").objects
    tasks.filter(probation__startswith=AIDED).update(is_skill_aided=True)
    if schema_editor.connection.vendor == "postgresql":  # which alters no table that has checks outstanding
        schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0005_insights"),
    ]

    operations = [
        migrations.AddField(
            model_name="task",
            name="is_skill_aided",
            field=models.BooleanField(default=False, help_text="The cheap model chose its skill."),
        ),
        migrations.RunPython(mark_aided, migrations.RunPython.noop),
        migrations.RemoveField(
            model_name="task",
            name="probation",
        ),
    ]
