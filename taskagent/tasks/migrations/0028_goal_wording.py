from django.db import migrations

import approvals.fields


class Migration(migrations.Migration):
    dependencies = [("tasks", "0027_undone")]

    operations = [
        migrations.AddField(
            model_name="task",
            name="goal_wording",
            field=approvals.fields.JSONText(
                help_text="If the runtime wrote the goal, so that a page can translate it.", null=True
            ),
        ),
    ]
