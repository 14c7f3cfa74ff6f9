from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("deployments", "0009_bare_addresses"),
    ]

    operations = [
        migrations.AddField(
            model_name="region",
            name="last_seen_network",
            field=models.JSONField(blank=True, default=dict, editable=False),
        ),
    ]
