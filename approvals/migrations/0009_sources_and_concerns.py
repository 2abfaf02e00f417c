from django.db import migrations

import approvals.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0008_queued_calls"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="concerns",
            field=approvals.fields.JSONText(
                help_text="The reasons to doubt it. Null if none were looked for.", null=True
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="sources",
            field=approvals.fields.JSONText(
                help_text="Where each value came from. Null if that was not worked out.", null=True
            ),
        ),
    ]
