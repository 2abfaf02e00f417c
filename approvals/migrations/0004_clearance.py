from datetime import timedelta

from django.apps.registry import Apps
from django.db import migrations, models

import approvals.fields


def give_deadlines(apps: Apps, schema_editor: object) -> None:
    """A call that a rule allowed had none, so an outside agent could claim it at any time."""
    allowed = apps.get_model("approvals", "Action").objects.filter(status="approved", expires_at=None)
    allowed.update(expires_at=models.F("created_at") + timedelta(hours=72))


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0003_renames"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="destination",
            field=approvals.fields.JSONText(
                help_text="Where it goes, if through one of our connections or servers.", null=True
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="is_overruled",
            field=models.BooleanField(default=False, help_text="An override set its tool's annotations aside."),
        ),
        migrations.RunPython(give_deadlines, migrations.RunPython.noop),
    ]
