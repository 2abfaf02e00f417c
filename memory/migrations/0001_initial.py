import django.core.serializers.json
import django.db.models.deletion
import django.db.models.functions.comparison
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Memory",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("preference", "Preference"),
                            ("procedure", "Procedure"),
                            ("lesson", "Lesson"),
                            ("fact", "Fact"),
                        ],
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("candidate", "Candidate"), ("active", "Active"), ("retired", "Retired")],
                        default="candidate",
                        max_length=9,
                        verbose_name="status",
                    ),
                ),
                ("text", models.TextField(verbose_name="text")),
                (
                    "worded_from",
                    models.TextField(blank=True, help_text="The plain text, once a model has been asked to word it."),
                ),
                (
                    "cue",
                    models.TextField(
                        blank=True, help_text="The goal that it was learned under. Searched, and never shown."
                    ),
                ),
                (
                    "task_type",
                    models.CharField(blank=True, help_text="Empty for all.", max_length=200, verbose_name="task type"),
                ),
                ("tool", models.CharField(blank=True, max_length=200, verbose_name="tool")),
                (
                    "key",
                    models.CharField(help_text="A digest of what it says, so that a repeat finds it.", max_length=64),
                ),
                (
                    "topic",
                    models.CharField(
                        blank=True, help_text="A digest of what it is about. Rivals share it.", max_length=64
                    ),
                ),
                ("detail", models.JSONField(default=dict)),
                (
                    "strength",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="Tasks for it less tasks against it, 0 to 3."
                    ),
                ),
                ("pinned", models.BooleanField(default=False, verbose_name="pinned")),
                ("valid_from", models.DateTimeField(blank=True, null=True, verbose_name="valid from")),
                ("valid_until", models.DateTimeField(blank=True, null=True, verbose_name="valid until")),
                (
                    "window",
                    models.JSONField(blank=True, help_text="For a fact: when calls of its tool wait.", null=True),
                ),
                (
                    "is_curated",
                    models.BooleanField(
                        default=False, help_text="A person has ruled on it, so learning treads lightly."
                    ),
                ),
                (
                    "is_reworded",
                    models.BooleanField(
                        default=False, help_text="Its text is a person's, which learning leaves alone."
                    ),
                ),
                (
                    "is_disputed",
                    models.BooleanField(
                        default=False, help_text="Someone called it wrong, and no admin has looked yet."
                    ),
                ),
                ("reviewed_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "owner",
                    models.ForeignKey(
                        help_text="Null for everyone.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "superseded_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="superseded",
                        to="memory.memory",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "memories",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Skill",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.SlugField(max_length=100, unique=True, verbose_name="name")),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Evidence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("task_id", models.PositiveBigIntegerField(null=True)),
                ("event_seq", models.PositiveIntegerField(null=True)),
                ("quote", models.CharField(max_length=300)),
                ("supports", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="evidence", to="memory.memory"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "evidence",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="SkillVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("source", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "skill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="memory.skill"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="skill",
            name="current",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="current_of",
                to="memory.skillversion",
            ),
        ),
        migrations.CreateModel(
            name="Spent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64)),
                ("task_id", models.PositiveBigIntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("key", "task_id"), name="evidence_spent_once")],
            },
        ),
        migrations.CreateModel(
            name="Term",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "scope",
                    models.CharField(
                        help_text="The memory's, repeated so that a search needs no join.", max_length=221
                    ),
                ),
                ("text", models.CharField(max_length=64)),
                ("weight", models.FloatField()),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="terms", to="memory.memory"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("fields", models.JSONField(encoder=django.core.serializers.json.DjangoJSONEncoder)),
                ("replaced_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="memory.memory"
                    ),
                ),
                (
                    "replaced_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Vector",
            fields=[
                (
                    "memory",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="vector",
                        serialize=False,
                        to="memory.memory",
                    ),
                ),
                ("digest", models.CharField(help_text="Of the text to embed.", max_length=64)),
                (
                    "model",
                    models.CharField(
                        blank=True, help_text="A digest of its name. Empty until embedded.", max_length=64
                    ),
                ),
                ("numbers", models.BinaryField(default=b"", help_text="Little-endian float32, of unit length.")),
                (
                    "embed_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="The earliest time for the next attempt."
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0, help_text="Since the last one that worked.")),
            ],
            options={
                "indexes": [models.Index(fields=["model", "embed_at"], name="vector_by_model")],
            },
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["status", "kind", "task_type", "owner"], name="memory_by_scope"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["topic"], name="memory_by_topic"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["tool", "kind", "status"], name="memory_by_tool"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(condition=models.Q(("pinned", True)), fields=["status"], name="memory_pinned"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("window__isnull", False)), fields=["status"], name="memory_with_window"
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(
                models.F("key"),
                models.F("task_type"),
                django.db.models.functions.comparison.Coalesce("owner", 0, output_field=models.BigIntegerField()),
                name="memory_said_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(
                models.F("topic"),
                models.F("task_type"),
                django.db.models.functions.comparison.Coalesce("owner", 0, output_field=models.BigIntegerField()),
                condition=models.Q(("status", "active"), models.Q(("topic", ""), _negated=True)),
                name="memory_one_current_value",
            ),
        ),
        migrations.AddIndex(
            model_name="evidence",
            index=models.Index(fields=["task_id"], name="evidence_by_task"),
        ),
        migrations.AddConstraint(
            model_name="evidence",
            constraint=models.UniqueConstraint(fields=("memory", "task_id", "event_seq"), name="event_cited_once"),
        ),
        migrations.AddConstraint(
            model_name="skillversion",
            constraint=models.UniqueConstraint(fields=("skill", "number"), name="skill_version_numbered_once"),
        ),
        migrations.AddIndex(
            model_name="term",
            index=models.Index(fields=["scope", "text", "memory", "weight"], name="term_by_scope"),
        ),
    ]
