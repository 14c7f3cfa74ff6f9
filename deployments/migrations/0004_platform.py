import django.db.models.deletion
from django.db import migrations, models

from deployments.migrations._first_tables import carry_over


class Migration(migrations.Migration):
    dependencies = [
        ("deployments", "0003_result_cache"),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(auto_now_add=True, db_index=True)),
                ("actor", models.CharField(db_index=True, max_length=150)),
                ("workspace_name", models.CharField(default="", max_length=40)),
                ("action", models.CharField(db_index=True, max_length=40)),
                ("subject", models.TextField()),
                ("detail", models.TextField(default="")),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="CatalogueEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=96, unique=True)),
                ("model", models.TextField()),
                ("family", models.CharField(max_length=40)),
                ("summary", models.CharField(default="", max_length=120)),
                ("tool_call_parser", models.CharField(default="", max_length=64)),
                ("reasoning_parser", models.CharField(default="", max_length=64)),
                ("removed", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="HubToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("encrypted", models.TextField()),
                ("set_at", models.DateTimeField(auto_now=True)),
                ("set_by", models.CharField(max_length=150)),
            ],
        ),
        migrations.CreateModel(
            name="Mark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.BigIntegerField()),
                ("step", models.PositiveIntegerField()),
                ("weight", models.BigIntegerField()),
                ("counts", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("report", models.CharField(max_length=10)),
                ("incarnation", models.CharField(default="", max_length=64)),
                ("counts", models.JSONField(default=dict)),
                ("noted", models.PositiveIntegerField(default=0)),
                ("running", models.BigIntegerField(default=0)),
                ("waiting", models.BigIntegerField(default=0)),
                ("device_held", models.BigIntegerField(default=0)),
                ("device_capacity", models.BigIntegerField(default=0)),
                ("host_held", models.BigIntegerField(default=0)),
                ("host_capacity", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("at", models.DateTimeField(auto_now_add=True)),
                ("author", models.CharField(max_length=150)),
                ("summary", models.CharField(max_length=80)),
                ("changes", models.JSONField()),
                ("spec_document", models.JSONField()),
                ("model_document", models.JSONField()),
                ("embedder_document", models.JSONField(null=True)),
                ("asked_revision", models.TextField(default="")),
            ],
            options={
                "ordering": ["-number"],
            },
        ),
        migrations.CreateModel(
            name="Series",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField(unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("whole", "Whole"),
                            ("model", "Model"),
                            ("tenant", "Tenant"),
                            ("pod", "Pod"),
                            ("lookups", "Lookups"),
                        ],
                        max_length=10,
                    ),
                ),
                ("name", models.TextField()),
                ("at", models.BigIntegerField(default=0)),
                ("weight", models.BigIntegerField(default=0)),
                ("counts", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Template",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=40, unique=True)),
                ("summary", models.CharField(default="", max_length=120)),
                ("spec", models.JSONField(default=dict)),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.AlterUniqueTogether(
            name="lookuptimes",
            unique_together=None,
        ),
        migrations.RemoveField(
            model_name="lookuptimes",
            name="service",
        ),
        migrations.RemoveField(
            model_name="resultreading",
            name="pod",
        ),
        migrations.AlterUniqueTogether(
            name="resultusage",
            unique_together=None,
        ),
        migrations.RemoveField(
            model_name="resultusage",
            name="service",
        ),
        migrations.AlterModelOptions(
            name="vpc",
            options={"ordering": ["name"], "verbose_name": "VPC"},
        ),
        migrations.AlterModelOptions(
            name="vswitch",
            options={
                "ordering": ["name"],
                "verbose_name": "vSwitch",
                "verbose_name_plural": "vSwitches",
            },
        ),
        migrations.RemoveField(
            model_name="pod",
            name="counters",
        ),
        migrations.AddField(
            model_name="endpointkey",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="endpointkey",
            name="requests_per_minute",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="service",
            name="asked_revision",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="service",
            name="promised_cores",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="service",
            name="promised_gpus",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="service",
            name="promised_memory",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="service",
            name="promised_pods",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="service",
            name="promised_shared_memory",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="service",
            name="revision",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="service",
            name="stuck",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="workspace",
            name="max_gpus",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="workspace",
            name="max_memory",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="workspace",
            name="max_pods",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="workspace",
            name="max_services",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="service",
            index=models.Index(
                fields=["workspace", "status"], name="deployments_workspa_0cea0c_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="region",
            constraint=models.UniqueConstraint(
                condition=models.Q(("runtime", "local")),
                fields=("runtime",),
                name="one_local_region",
            ),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="workspace",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="deployments.workspace",
            ),
        ),
        migrations.AddField(
            model_name="hubtoken",
            name="workspace",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="deployments.workspace",
            ),
        ),
        migrations.AddField(
            model_name="reading",
            name="pod",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="readings",
                to="deployments.pod",
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="service",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="revisions",
                to="deployments.service",
            ),
        ),
        migrations.AddField(
            model_name="series",
            name="service",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="series",
                to="deployments.service",
            ),
        ),
        migrations.AddField(
            model_name="series",
            name="workspace",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="deployments.workspace",
            ),
        ),
        migrations.AddField(
            model_name="mark",
            name="series",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="marks",
                to="deployments.series",
            ),
        ),
        migrations.DeleteModel(
            name="LookupTimes",
        ),
        migrations.DeleteModel(
            name="ResultReading",
        ),
        migrations.DeleteModel(
            name="ResultUsage",
        ),
        migrations.RunPython(carry_over, migrations.RunPython.noop),
        migrations.DeleteModel(
            name="Usage",
        ),
        migrations.AlterUniqueTogether(
            name="reading",
            unique_together={("pod", "report")},
        ),
        migrations.AlterUniqueTogether(
            name="revision",
            unique_together={("service", "number")},
        ),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(
                fields=["kind", "workspace", "service", "at", "weight"],
                name="deployments_kind_844662_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="mark",
            index=models.Index(
                fields=["series", "at", "step", "weight"], name="deployments_series__9363c0_idx"
            ),
        ),
    ]
