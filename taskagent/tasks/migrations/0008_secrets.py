import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0007_zones"),
    ]

    operations = [
        migrations.AddField(
            model_name="task",
            name="has_secrets",
            field=models.BooleanField(default=False, help_text="Spares other tasks the look into their vault."),
        ),
        migrations.CreateModel(
            name="SealedSecrets",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "sealed",
                    models.TextField(help_text="Encrypted: each placeholder, with the credential that it stands for."),
                ),
                (
                    "task",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="tasks.task"),
                ),
            ],
        ),
    ]
