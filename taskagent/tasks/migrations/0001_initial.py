from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.fields
import taskagent.tasks.acceptance
import taskagent.tasks.models.profiles
import taskagent.tasks.models.schedule


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("approvals", "0001_initial"),
        ("memory", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "max_steps",
                    models.PositiveBigIntegerField(
                        default=100,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="steps",
                    ),
                ),
                (
                    "max_tokens",
                    models.PositiveBigIntegerField(
                        default=5000000,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="tokens",
                    ),
                ),
                (
                    "max_cost",
                    models.DecimalField(
                        decimal_places=2,
                        default=10,
                        max_digits=14,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.01"))],
                        verbose_name="cost",
                    ),
                ),
                (
                    "max_minutes",
                    models.PositiveBigIntegerField(
                        default=120,
                        help_text="Waiting does not count.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="minutes of work",
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "prompt",
                    models.TextField(
                        blank=True, validators=[django.core.validators.MaxLengthValidator(4000)], verbose_name="prompt"
                    ),
                ),
                (
                    "tier",
                    models.CharField(
                        choices=[("strong", "Strong"), ("cheap", "Cheap")],
                        default="strong",
                        max_length=6,
                        verbose_name="model tier",
                    ),
                ),
                (
                    "tools",
                    models.JSONField(
                        blank=True, default=taskagent.tasks.models.profiles.everything, verbose_name="tools"
                    ),
                ),
                (
                    "connections",
                    models.JSONField(
                        blank=True,
                        default=taskagent.tasks.models.profiles.everything,
                        verbose_name="databases and HTTP hosts",
                    ),
                ),
                (
                    "paths",
                    models.JSONField(
                        blank=True,
                        default=taskagent.tasks.models.profiles.everything,
                        verbose_name="paths in the workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("goal", models.TextField()),
                ("constraints", approvals.fields.JSONText(default=list)),
                (
                    "attachments",
                    approvals.fields.JSONText(default=dict, help_text="The SHA-256 of each file handed over, by name."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "cron",
                    models.CharField(
                        max_length=100, validators=[taskagent.tasks.models.schedule.validate_cron], verbose_name="when"
                    ),
                ),
                (
                    "zone",
                    models.CharField(
                        default="UTC",
                        max_length=64,
                        validators=[taskagent.tasks.models.schedule.validate_zone],
                        verbose_name="time zone",
                    ),
                ),
                ("next_at", models.DateTimeField(db_index=True, help_text="Null while it is paused.", null=True)),
                (
                    "remark",
                    models.CharField(blank=True, help_text="What was unusual about the last tick.", max_length=300),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="%(class)ss", to="tasks.agent"
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "number",
                    models.PositiveIntegerField(
                        help_text="Steps run in this order. A rerun has its original's number."
                    ),
                ),
                ("turn", models.PositiveIntegerField(help_text="The number of the first step in the same reply.")),
                (
                    "label",
                    models.CharField(blank=True, help_text="A model's call id, or a skill's step id.", max_length=200),
                ),
                (
                    "given",
                    approvals.fields.JSONText(
                        help_text="The arguments as written, if they refer to variables.", null=True
                    ),
                ),
                (
                    "spent_limits",
                    approvals.fields.JSONText(help_text="Those that a budget question is about.", null=True),
                ),
                (
                    "is_open",
                    models.BooleanField(
                        default=True, help_text="Mirrors the action, so that one index finds the next step."
                    ),
                ),
                ("not_before", models.DateTimeField(help_text="When it may be tried again.", null=True)),
                (
                    "purpose",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("outcome", "Unknown outcome"),
                            ("contradiction", "Late outcome"),
                            ("budget", "Budget spent"),
                            ("stuck", "Stuck"),
                        ],
                        max_length=13,
                    ),
                ),
                ("key", models.CharField(blank=True, help_text="The caller's own name for the call.", max_length=200)),
                (
                    "about",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="questions",
                        to="tasks.step",
                    ),
                ),
                (
                    "action",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="step", to="approvals.action"
                    ),
                ),
                (
                    "caller",
                    models.ForeignKey(
                        help_text="An outside agent.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "preferences",
                    models.ManyToManyField(help_text="Those that filled it in.", related_name="+", to="memory.memory"),
                ),
                (
                    "skill",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="memory.skillversion",
                    ),
                ),
            ],
            options={
                "ordering": ["number", "id"],
            },
        ),
        migrations.CreateModel(
            name="TaskType",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("description", models.CharField(blank=True, max_length=300, verbose_name="description")),
                (
                    "acceptance",
                    models.TextField(
                        blank=True,
                        help_text="CEL over goal, result and steps. If true, the result is accepted.",
                        validators=[taskagent.tasks.acceptance.validate_expression],
                        verbose_name="check",
                    ),
                ),
                ("ended_since_consolidation", models.PositiveIntegerField(default=0, editable=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
                (
                    "key_marker",
                    models.CharField(blank=True, help_text="Tells one secret key from another.", max_length=16),
                ),
                (
                    "workspace_markers",
                    models.TextField(blank=True, help_text="Those of `doctor` that it sees in its workspace."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "max_steps",
                    models.PositiveBigIntegerField(
                        default=100,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="steps",
                    ),
                ),
                (
                    "max_tokens",
                    models.PositiveBigIntegerField(
                        default=5000000,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="tokens",
                    ),
                ),
                (
                    "max_cost",
                    models.DecimalField(
                        decimal_places=2,
                        default=10,
                        max_digits=14,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.01"))],
                        verbose_name="cost",
                    ),
                ),
                (
                    "max_minutes",
                    models.PositiveBigIntegerField(
                        default=120,
                        help_text="Waiting does not count.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="minutes of work",
                    ),
                ),
                ("goal", models.TextField()),
                ("constraints", approvals.fields.JSONText(default=list)),
                (
                    "attachments",
                    approvals.fields.JSONText(default=dict, help_text="The SHA-256 of each file handed over, by name."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "driver",
                    models.CharField(
                        choices=[
                            ("skill", "Skill"),
                            ("model", "Model"),
                            ("outside", "Outside agent"),
                            ("single", "Outside call"),
                        ],
                        max_length=7,
                    ),
                ),
                (
                    "parameters",
                    approvals.fields.JSONText(default=dict, help_text="The skill's parameters that the goal gave."),
                ),
                ("corrected_args", approvals.fields.JSONText(help_text="For the step that it redoes.", null=True)),
                ("is_type_inferred", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=9,
                    ),
                ),
                ("result", models.TextField(blank=True, help_text="The answer, or why there is none.")),
                ("accepted", models.BooleanField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("step_count", models.PositiveIntegerField(default=0)),
                ("model_calls", models.PositiveIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                ("cost", models.DecimalField(decimal_places=6, default=0, max_digits=14)),
                ("worked_seconds", models.FloatField(default=0)),
                (
                    "trusted_through",
                    models.PositiveIntegerField(default=0, help_text="A person let it go on after this step."),
                ),
                ("wake_at", models.DateTimeField(help_text="When a worker should next look at it.", null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                (
                    "epoch",
                    models.PositiveIntegerField(
                        default=0, help_text="Counts leases, so that a replaced worker cannot write."
                    ),
                ),
                (
                    "nudges",
                    models.PositiveIntegerField(
                        default=0, help_text="Counts changes that outdate a move being worked out."
                    ),
                ),
                ("faults", models.PositiveIntegerField(default=0, help_text="Failures in a row to get the next move.")),
                ("last_seq", models.PositiveIntegerField(default=0)),
                (
                    "learned_seq",
                    models.PositiveIntegerField(default=0, help_text="Learning has read the journal up to here."),
                ),
                ("learn_at", models.DateTimeField(null=True)),
                (
                    "reflected_seq",
                    models.PositiveIntegerField(default=0, help_text="A model has read the journal up to here."),
                ),
                ("reflect_at", models.DateTimeField(null=True)),
                (
                    "notified_seq",
                    models.PositiveIntegerField(
                        default=0, help_text="People have been told of the journal up to here."
                    ),
                ),
                ("notify_at", models.DateTimeField(null=True)),
                ("purge_at", models.DateTimeField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="%(class)ss", to="tasks.agent"
                    ),
                ),
                (
                    "follows",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="followers",
                        to="tasks.task",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="children", to="tasks.task"
                    ),
                ),
                (
                    "paused_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("recalled", models.ManyToManyField(related_name="given_to", to="memory.memory")),
                (
                    "requester",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "skill",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="memory.skillversion",
                    ),
                ),
                (
                    "submitter",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="submitted_tasks",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="tasks",
                        to="tasks.schedule",
                    ),
                ),
                (
                    "redoes",
                    models.ForeignKey(
                        help_text="The step that it corrects.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="redone_in",
                        to="tasks.step",
                    ),
                ),
                (
                    "type",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="tasks.tasktype",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="step",
            name="task",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="tasks.task"),
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.PositiveIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("submitted", "Submitted"),
                            ("skill", "Skill"),
                            ("recalled", "Recalled"),
                            ("warning", "Warning"),
                            ("replied", "Replied"),
                            ("allowed", "Allowed"),
                            ("asked", "Asked"),
                            ("denied", "Denied"),
                            ("edited", "Edited"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("answered", "Answered"),
                            ("drifted", "Drifted"),
                            ("escalated", "Escalated"),
                            ("expired", "Expired"),
                            ("reopened", "Reopened"),
                            ("withdrawn", "Withdrawn"),
                            ("started", "Started"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                            ("late", "Late"),
                            ("retrying", "Retrying"),
                            ("handed_over", "Handed Over"),
                            ("held", "Held"),
                            ("corrected", "Corrected"),
                            ("disputed", "Disputed"),
                            ("folded", "Folded"),
                            ("instructed", "Instructed"),
                            ("paused", "Paused"),
                            ("resumed", "Resumed"),
                            ("retried", "Retried"),
                            ("purged", "Purged"),
                            ("learned", "Learned"),
                            ("ended", "Ended"),
                            ("reviewed", "Reviewed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("summary", models.CharField(max_length=300)),
                ("data", approvals.fields.JSONText(default=dict)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "actor",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="tasks.task",
                    ),
                ),
                (
                    "step",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="events", to="tasks.step"
                    ),
                ),
            ],
            options={
                "ordering": ["seq"],
            },
        ),
        migrations.CreateModel(
            name="Allowance",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("varying", approvals.fields.JSONText(default=list, help_text="The arguments that may differ.")),
                (
                    "by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="allowances", to="tasks.task"
                    ),
                ),
                (
                    "step",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="allowance", to="tasks.step"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="schedule",
            name="type",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="%(class)ss", to="tasks.tasktype"
            ),
        ),
        migrations.CreateModel(
            name="Template",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("goal", models.TextField()),
                ("constraints", approvals.fields.JSONText(default=list)),
                (
                    "attachments",
                    approvals.fields.JSONText(default=dict, help_text="The SHA-256 of each file handed over, by name."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="%(class)ss", to="tasks.agent"
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "type",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="tasks.tasktype",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Variable",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=80)),
                ("shape", models.CharField(max_length=600)),
                ("content", models.BinaryField(help_text="JSON. It never changes.")),
                (
                    "step",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="variable", to="tasks.step"
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="variables",
                        to="tasks.task",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                (
                    "task",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="tasks.task",
                    ),
                ),
                ("title", models.CharField(blank=True, help_text="The task, in the agent's words.", max_length=200)),
                ("goal", models.TextField(blank=True, help_text="What done looks like, in the agent's words.")),
                ("percent_done", models.PositiveSmallIntegerField(default=0)),
                ("last_action", models.CharField(blank=True, max_length=300)),
                ("next_step", models.TextField(blank=True)),
                ("blockers", approvals.fields.JSONText(default=list)),
                ("resources", approvals.fields.JSONText(default=list)),
                ("plan", approvals.fields.JSONText(default=list, help_text="Each entry has a `step` and a `status`.")),
                (
                    "instructions",
                    approvals.fields.JSONText(
                        default=list, help_text="What operators have told the task since it started."
                    ),
                ),
                ("digest", approvals.fields.JSONText(default=dict)),
                (
                    "folded_through",
                    models.PositiveIntegerField(default=0, help_text="The last step that the digest stands for."),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("percent_done__lte", 100)), name="at_most_all_done")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(fields=["task", "number"], name="step_in_order"),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(condition=models.Q(("is_open", True)), fields=["task", "number"], name="step_open"),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(
                condition=models.Q(("key", ""), _negated=True), fields=("caller", "key"), name="one_step_per_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("task", "seq"), name="event_numbered_once"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["status", "id"], name="task_by_status"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(condition=models.Q(("wake_at__isnull", False)), fields=["wake_at"], name="task_due"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("learn_at__isnull", False)), fields=["learn_at"], name="task_to_learn_from"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("reflect_at__isnull", False)), fields=["reflect_at"], name="task_to_reflect"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("notify_at__isnull", False)), fields=["notify_at"], name="task_to_notify_of"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("purge_at__isnull", False)), fields=["purge_at"], name="task_to_purge"
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.CheckConstraint(
                condition=models.Q(("lease_until", None), ("wake_at__isnull", False), _connector="OR"),
                name="leased_task_is_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="variable",
            constraint=models.UniqueConstraint(fields=("task", "name"), name="variable_named_once"),
        ),
    ]
