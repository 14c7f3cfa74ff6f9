import uuid

import django.db.models.deletion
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
            name="Region",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=40, unique=True)),
                ("title", models.CharField(max_length=80)),
                ("runtime", models.CharField(choices=[("local", "This machine")], max_length=20)),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SecurityGroup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=40)),
                ("sources", models.JSONField(default=list)),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ResourceGroup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=40)),
                ("cores", models.JSONField(blank=True, null=True)),
                ("memory", models.PositiveBigIntegerField(blank=True, null=True)),
                ("gpus", models.JSONField(blank=True, null=True)),
                (
                    "region",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="resource_groups",
                        to="deployments.region",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
                "unique_together": {("region", "name")},
            },
        ),
        migrations.CreateModel(
            name="Service",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=40)),
                ("uid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("spec_document", models.JSONField()),
                ("model_document", models.JSONField()),
                ("sizing_document", models.JSONField()),
                (
                    "intent",
                    models.CharField(
                        choices=[
                            ("run", "Run"),
                            ("stop", "Stop"),
                            ("delete", "Delete"),
                            ("give_up", "Give Up"),
                        ],
                        default="run",
                        max_length=10,
                    ),
                ),
                ("generation", models.PositiveIntegerField(default=1)),
                ("restarts", models.PositiveIntegerField(default=0)),
                ("address", models.GenericIPAddressField()),
                ("redis_address", models.GenericIPAddressField()),
                ("public_port", models.PositiveIntegerField(null=True, unique=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Creating", "Creating"),
                            ("Waiting", "Waiting"),
                            ("Starting", "Starting"),
                            ("Running", "Running"),
                            ("Degraded", "Degraded"),
                            ("Scaling", "Scaling"),
                            ("Updating", "Updating"),
                            ("Stopping", "Stopping"),
                            ("Stopped", "Stopped"),
                            ("Failed", "Failed"),
                            ("Deleting", "Deleting"),
                        ],
                        default="Creating",
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(default="Accepted.")),
                ("progress", models.FloatField(null=True)),
                ("snapshot_version", models.PositiveBigIntegerField(default=0)),
                ("snapshot_digest", models.CharField(default="", max_length=64)),
                (
                    "check_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, null=True
                    ),
                ),
                ("leased_until", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "resource_group",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="services",
                        to="deployments.resourcegroup",
                    ),
                ),
                (
                    "security_group",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="services",
                        to="deployments.securitygroup",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(auto_now_add=True)),
                ("warning", models.BooleanField(default=False)),
                ("message", models.TextField()),
                (
                    "service",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="deployments.service",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="EndpointKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("tenant", models.CharField(max_length=64)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("hint", models.CharField(max_length=12)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "service",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="keys",
                        to="deployments.service",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Vpc",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=40)),
                ("cidr", models.CharField(max_length=43)),
                (
                    "region",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="vpcs",
                        to="deployments.region",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
                "unique_together": {("region", "name")},
            },
        ),
        migrations.AddField(
            model_name="securitygroup",
            name="vpc",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="security_groups",
                to="deployments.vpc",
            ),
        ),
        migrations.CreateModel(
            name="VSwitch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=40)),
                ("cidr", models.CharField(max_length=43)),
                (
                    "vpc",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="vswitches",
                        to="deployments.vpc",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
                "unique_together": {("vpc", "name")},
            },
        ),
        migrations.AddField(
            model_name="service",
            name="vswitch",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="services",
                to="deployments.vswitch",
            ),
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=40, unique=True)),
                (
                    "region",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="workspaces",
                        to="deployments.region",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="service",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="services",
                to="deployments.workspace",
            ),
        ),
        migrations.CreateModel(
            name="Pod",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=63)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("inference", "Inference service"),
                            ("router", "Intelligent router"),
                            ("redis", "Redis instance"),
                        ],
                        max_length=10,
                    ),
                ),
                ("generation", models.PositiveIntegerField()),
                ("fingerprint", models.CharField(max_length=64)),
                ("model", models.TextField()),
                ("address", models.GenericIPAddressField()),
                ("memory", models.PositiveBigIntegerField()),
                ("shared_memory", models.PositiveBigIntegerField(default=0)),
                ("cores", models.JSONField(default=list)),
                ("gpus", models.JSONField(default=list)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Creating", "Creating"),
                            ("Waiting", "Waiting"),
                            ("Starting", "Starting"),
                            ("Running", "Running"),
                            ("Degraded", "Degraded"),
                            ("Scaling", "Scaling"),
                            ("Updating", "Updating"),
                            ("Stopping", "Stopping"),
                            ("Stopped", "Stopped"),
                            ("Failed", "Failed"),
                            ("Deleting", "Deleting"),
                        ],
                        default="Starting",
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(default="")),
                ("has_served", models.BooleanField(default=False)),
                ("run", models.PositiveIntegerField(default=0)),
                ("ready_run", models.PositiveIntegerField(default=0)),
                ("silent_since", models.DateTimeField(null=True)),
                ("retiring_since", models.DateTimeField(null=True)),
                ("counters", models.JSONField(default=dict)),
                (
                    "service",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pods",
                        to="deployments.service",
                    ),
                ),
            ],
            options={
                "ordering": ["role", "id"],
                "unique_together": {("service", "name")},
            },
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pod", models.CharField(max_length=63)),
                ("minute", models.DateTimeField()),
                ("device", models.PositiveBigIntegerField(default=0)),
                ("host", models.PositiveBigIntegerField(default=0)),
                ("peer", models.PositiveBigIntegerField(default=0)),
                ("computed", models.PositiveBigIntegerField(default=0)),
                (
                    "service",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="usage",
                        to="deployments.service",
                    ),
                ),
            ],
            options={
                "unique_together": {("service", "minute", "pod")},
            },
        ),
        migrations.AlterUniqueTogether(
            name="securitygroup",
            unique_together={("vpc", "name")},
        ),
        migrations.AlterUniqueTogether(
            name="service",
            unique_together={("workspace", "name")},
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("developer", "Developer"),
                            ("admin", "Admin"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="deployments.workspace",
                    ),
                ),
            ],
            options={
                "unique_together": {("workspace", "user")},
            },
        ),
    ]
