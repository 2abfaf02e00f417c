from django.db import migrations, models

import approvals.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0004_clearance"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="sealed",
            field=models.TextField(
                blank=True, default="", help_text="Those three as they are, encrypted, if they differ."
            ),
        ),
        migrations.AlterField(
            model_name="revision",
            name="args",
            field=approvals.fields.JSONText(
                help_text="Like the facts and the preview, with placeholders for credentials."
            ),
        ),
    ]
