import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.conditions
import approvals.fields
import approvals.models.audit


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                ("seq", models.PositiveBigIntegerField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_index=True)),
                ("actor", models.CharField(db_index=True, max_length=100)),
                ("kind", models.CharField(db_index=True, max_length=40)),
                ("subject", models.CharField(max_length=300)),
                ("data", approvals.models.audit.Details()),
                ("previous", models.CharField(max_length=64)),
                ("digest", models.CharField(max_length=64)),
            ],
            options={
                "ordering": ["seq"],
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="AuditHead",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.PositiveBigIntegerField(default=0)),
                (
                    "digest",
                    models.CharField(
                        default="0000000000000000000000000000000000000000000000000000000000000000", max_length=64
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Dismissal",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Override",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "tool",
                    models.CharField(
                        help_text="A name, or a pattern like ledger__*.",
                        max_length=200,
                        unique=True,
                        verbose_name="tool",
                    ),
                ),
                (
                    "treatment",
                    models.CharField(
                        choices=[
                            ("distrust", "Ignore its annotations"),
                            ("read", "It only reads"),
                            ("write", "It changes things"),
                            ("send", "It sends things"),
                            ("delete", "It deletes things"),
                        ],
                        max_length=8,
                        verbose_name="treatment",
                    ),
                ),
            ],
            options={
                "ordering": ["tool"],
            },
        ),
        migrations.CreateModel(
            name="RuleVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rule_id", models.PositiveBigIntegerField(db_index=True)),
                (
                    "change",
                    models.CharField(
                        choices=[("added", "Added"), ("edited", "Edited"), ("moved", "Moved"), ("deleted", "Deleted")],
                        max_length=7,
                    ),
                ),
                ("entry", approvals.fields.JSONText()),
                (
                    "differences",
                    approvals.fields.JSONText(
                        default=dict, help_text="Each field that changed, with its `before` and `after`."
                    ),
                ),
                ("author", models.CharField(blank=True, max_length=100)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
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
                (
                    "expires_at",
                    models.DateTimeField(
                        help_text="The deadline for a decision, or for an outside outcome.", null=True
                    ),
                ),
                ("escalates_at", models.DateTimeField(help_text="Null if it never will, or already has.", null=True)),
                ("is_escalated", models.BooleanField(default=False)),
                ("is_reopened", models.BooleanField(default=False, help_text="A person has lifted its rejection.")),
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
            name="Pause",
            fields=[
                ("id", models.PositiveSmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("reason", models.CharField(blank=True, max_length=300)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "risk",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High"), ("critical", "Critical")],
                        default="medium",
                        help_text="Low can be decided in bulk. Critical needs the target’s name typed in.",
                        max_length=8,
                        verbose_name="risk",
                    ),
                ),
                (
                    "quorum",
                    models.PositiveSmallIntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(20),
                        ],
                        verbose_name="how many must approve",
                    ),
                ),
                (
                    "requester_may_approve",
                    models.BooleanField(default=True, verbose_name="the task’s requester may approve"),
                ),
                (
                    "expiry_hours",
                    models.PositiveIntegerField(
                        default=72,
                        help_text="An expired call does not run.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(8760),
                        ],
                        verbose_name="expires after (hours)",
                    ),
                ),
                (
                    "escalation_hours",
                    models.PositiveIntegerField(
                        default=4,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(8760),
                        ],
                        verbose_name="escalate after (hours)",
                    ),
                ),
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
                ("rule_name", models.CharField(blank=True, max_length=100)),
                ("why", models.TextField(blank=True)),
                (
                    "drift",
                    models.TextField(
                        blank=True, help_text="Why it is asked again, if the last approval no longer fits."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "action",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="revisions", to="approvals.action"
                    ),
                ),
                (
                    "approvers",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="accounts.group",
                        verbose_name="who may approve",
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
                (
                    "escalate_to",
                    models.ForeignKey(
                        blank=True,
                        help_text="This group is then told, and may approve too.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="accounts.group",
                        verbose_name="escalate to",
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
                (
                    "risk",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High"), ("critical", "Critical")],
                        default="medium",
                        help_text="Low can be decided in bulk. Critical needs the target’s name typed in.",
                        max_length=8,
                        verbose_name="risk",
                    ),
                ),
                (
                    "quorum",
                    models.PositiveSmallIntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(20),
                        ],
                        verbose_name="how many must approve",
                    ),
                ),
                (
                    "requester_may_approve",
                    models.BooleanField(default=True, verbose_name="the task’s requester may approve"),
                ),
                (
                    "expiry_hours",
                    models.PositiveIntegerField(
                        default=72,
                        help_text="An expired call does not run.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(8760),
                        ],
                        verbose_name="expires after (hours)",
                    ),
                ),
                (
                    "escalation_hours",
                    models.PositiveIntegerField(
                        default=4,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(8760),
                        ],
                        verbose_name="escalate after (hours)",
                    ),
                ),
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
                    "why",
                    models.CharField(
                        blank=True, help_text="Shown to operators and to the agent.", max_length=300, verbose_name="why"
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                ("must_match", models.TextField(blank=True, max_length=10000, verbose_name="calls that it must match")),
                (
                    "must_not_match",
                    models.TextField(blank=True, max_length=10000, verbose_name="calls that it must not match"),
                ),
                ("shipped_as", models.CharField(blank=True, editable=False, max_length=50)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "approvers",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="accounts.group",
                        verbose_name="who may approve",
                    ),
                ),
                (
                    "escalate_to",
                    models.ForeignKey(
                        blank=True,
                        help_text="This group is then told, and may approve too.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="accounts.group",
                        verbose_name="escalate to",
                    ),
                ),
            ],
            options={
                "ordering": ["position", "id"],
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
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["status", "expires_at"], name="action_expiring"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("escalates_at__isnull", False)), fields=["escalates_at"], name="action_escalating"
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["tool", "decided_at"], name="action_by_tool"),
        ),
        migrations.AddConstraint(
            model_name="pause",
            constraint=models.CheckConstraint(condition=models.Q(("id", 1)), name="paused_once"),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(fields=("revision", "by", "approved"), name="one_decision_each"),
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.UniqueConstraint(
                condition=models.Q(("shipped_as", ""), _negated=True), fields=("shipped_as",), name="rule_shipped_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("action", "number"), name="revision_numbered_once"),
        ),
    ]
