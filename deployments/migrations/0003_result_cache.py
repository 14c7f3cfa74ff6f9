from typing import Any

import django.db.models.deletion
from django.db import migrations, models

from deployments.units import parse_duration


def bound_stored_ttls(apps: Any, schema_editor: object) -> None:
    """The ttl had no effect and no bounds, and a spec outside them would not open."""
    for service in apps.get_model("deployments", "Service").objects.all():
        section = service.spec_document["result_cache"]
        if not 1 <= parse_duration(section["ttl"]) <= 365 * 86400:
            section["ttl"] = "1h"
            service.save(update_fields=["spec_document"])


def identity() -> tuple[str, Any]:
    return "id", models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


def owner(name: str, related_name: str, kind: Any = models.ForeignKey) -> tuple[str, Any]:
    return name, kind(
        on_delete=django.db.models.deletion.CASCADE,
        related_name=related_name,
        to=f"deployments.{name}",
    )


def counters(*names: str) -> list[tuple[str, Any]]:
    return [(name, models.PositiveBigIntegerField(default=0)) for name in names]


class Migration(migrations.Migration):
    dependencies = [("deployments", "0002_result_cache_parts")]

    operations = [
        migrations.CreateModel(
            name="ResultGeneration",
            fields=[
                identity(),
                owner("service", "+", models.OneToOneField),
                *counters("number", "floor"),
            ],
        ),
        migrations.CreateModel(
            name="Invalidation",
            fields=[
                identity(),
                owner("service", "invalidations"),
                ("generation", models.PositiveBigIntegerField()),
                ("at", models.DateTimeField(auto_now_add=True)),
                ("tenant", models.CharField(default="", max_length=64)),
                ("key", models.CharField(default="", max_length=32)),
                ("tag", models.CharField(default="", max_length=64)),
            ],
            options={"unique_together": {("service", "generation")}},
        ),
        migrations.CreateModel(
            name="ResultUsage",
            fields=[
                identity(),
                owner("service", "result_usage"),
                ("minute", models.DateTimeField()),
                ("model", models.TextField()),
                ("tenant", models.CharField(max_length=64)),
                *counters("memory", "redis", "disk", "shared", "missed", "bypassed"),
                *counters("prompt_tokens_saved", "answer_tokens_saved"),
            ],
            options={"unique_together": {("service", "minute", "model", "tenant")}},
        ),
        migrations.CreateModel(
            name="LookupTimes",
            fields=[
                identity(),
                owner("service", "lookup_times"),
                ("tier", models.CharField(max_length=10)),
                ("counts", models.JSONField(default=list)),
                ("seconds", models.FloatField(default=0)),
            ],
            options={"unique_together": {("service", "tier")}},
        ),
        migrations.CreateModel(
            name="ResultReading",
            fields=[
                identity(),
                owner("pod", "+", models.OneToOneField),
                ("counters", models.JSONField()),
            ],
        ),
        migrations.RunPython(bound_stored_ttls, migrations.RunPython.noop),
    ]
