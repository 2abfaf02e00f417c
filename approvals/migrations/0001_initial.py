import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.conditions
import approvals.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Action",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool", models.CharField(max_length=200)),
                ("description", models.TextField(blank=True)),
                ("annotations", approvals.fields.JSONText(default=dict)),
                (
                    "context",
                    approvals.fields.JSONText(
                        default=dict, help_text="Who is calling, for rules: agent, requester and task_type."
                    ),
                ),
                ("reason", models.TextField(blank=True, help_text="The agent's own words.")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                        ],
                        max_length=9,
                    ),
                ),
                ("comment", models.TextField(blank=True, help_text="What the person or rule that settled it said.")),
                ("result", approvals.fields.JSONText(null=True)),
                ("error", models.TextField(blank=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("decided_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "repeats",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="reruns",
                        to="approvals.action",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("args", approvals.fields.JSONText()),
                ("fingerprint", models.CharField(db_index=True, max_length=64)),
                ("schema", approvals.fields.JSONText(null=True)),
                ("facts", approvals.fields.JSONText()),
                ("preview", approvals.fields.JSONText(null=True)),
                (
                    "files",
                    approvals.fields.JSONText(
                        default=dict, help_text="The SHA-256 of each file that the call uses, by name."
                    ),
                ),
                (
                    "effect",
                    models.CharField(choices=[("allow", "Allow"), ("ask", "Ask"), ("deny", "Deny")], max_length=5),
                ),
                (
                    "risk",
                    models.CharField(choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")], max_length=8),
                ),
                ("rule_name", models.CharField(blank=True, max_length=100)),
                ("why", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "action",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="revisions", to="approvals.action"
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("approved", models.BooleanField()),
                ("comment", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="decisions", to="approvals.revision"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("position", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "tool",
                    models.CharField(
                        default="*",
                        help_text="A tool's name. * stands for any text, as in ledger__*.",
                        max_length=200,
                        verbose_name="tool",
                    ),
                ),
                (
                    "condition",
                    models.TextField(
                        blank=True,
                        help_text="A CEL expression. Leave it empty to match every call of the tool.",
                        validators=[approvals.conditions.validate_condition],
                        verbose_name="condition",
                    ),
                ),
                (
                    "effect",
                    models.CharField(
                        choices=[("allow", "Allow"), ("ask", "Ask"), ("deny", "Deny")],
                        default="ask",
                        max_length=5,
                        verbose_name="effect",
                    ),
                ),
                (
                    "risk",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")],
                        default="medium",
                        max_length=8,
                        verbose_name="risk",
                    ),
                ),
                (
                    "why",
                    models.CharField(
                        blank=True, help_text="Shown to operators and to the agent.", max_length=300, verbose_name="why"
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                ("shipped_as", models.CharField(blank=True, editable=False, max_length=50)),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "ordering": ["position", "id"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("shipped_as", ""), _negated=True),
                        fields=("shipped_as",),
                        name="rule_shipped_once",
                    )
                ],
            },
        ),
        migrations.AddField(
            model_name="revision",
            name="rule",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="revisions", to="approvals.rule"
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["status", "id"], name="action_by_status"),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(fields=("revision", "by"), name="one_decision_each"),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("action", "number"), name="revision_numbered_once"),
        ),
    ]
