import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("deployments", "0007_audit_actions"),
    ]

    operations = [
        migrations.AddField(
            model_name="service",
            name="public_address",
            field=models.TextField(default=""),
        ),
        migrations.AlterField(
            model_name="pod",
            name="address",
            field=models.CharField(max_length=253),
        ),
        migrations.AlterField(
            model_name="service",
            name="address",
            field=models.CharField(max_length=253),
        ),
        migrations.AlterField(
            model_name="service",
            name="redis_address",
            field=models.CharField(max_length=253),
        ),
        migrations.CreateModel(
            name="Workload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("wanted", "Wanted"), ("stopping", "Stopping"), ("gone", "Gone")],
                        max_length=10,
                    ),
                ),
                ("sealed_manifests", models.TextField()),
                ("instance", models.CharField(max_length=36)),
                ("earlier_runs", models.PositiveIntegerField()),
                ("run", models.PositiveIntegerField()),
                ("first_log", models.TextField(null=True)),
                ("previous_log", models.TextField(null=True)),
                ("last_log", models.TextField(default="")),
                (
                    "pod",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="deployments.pod",
                    ),
                ),
            ],
        ),
    ]
