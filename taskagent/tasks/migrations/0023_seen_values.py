import django.db.models.deletion
from django.db import migrations, models

import approvals.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0022_note_tools"),
    ]

    operations = [
        # Tasks from before the index keep a null, since what they saw is not in it.
        migrations.AddField(model_name="task", name="index_key", field=models.BigIntegerField(null=True)),
        migrations.AlterField(
            model_name="task",
            name="index_key",
            field=models.BigIntegerField(
                default=approvals.encryption.digest_key_marker,
                help_text="Marks the key of its seen values. Null if some were not kept.",
                null=True,
            ),
        ),
        migrations.CreateModel(
            name="SeenValue",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "digest",
                    models.BigIntegerField(help_text="Of the value's form, keyed with the installation's secret key."),
                ),
                ("seen", models.SmallIntegerField(help_text="How: an `approvals.sources.sightings.Seen`.")),
                ("step", models.IntegerField(help_text="The number of the step whose result has it.", null=True)),
                (
                    "event",
                    models.IntegerField(help_text="The number of the event in which a person gave it.", null=True),
                ),
                ("place", models.TextField(blank=True, help_text="Its dotted path in the result.")),
                (
                    "task",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tasks.task",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("task", "digest", "seen"), name="value_seen_once")],
            },
        ),
    ]
