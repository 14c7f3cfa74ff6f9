from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("deployments", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="pod",
            name="answers",
            field=models.CharField(default="", max_length=64),
        ),
        migrations.AddField(
            model_name="service",
            name="embedder_document",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="service",
            name="shard_addresses",
            field=models.JSONField(default=list),
        ),
        migrations.AlterField(
            model_name="pod",
            name="role",
            field=models.CharField(
                choices=[
                    ("inference", "Inference service"),
                    ("router", "Intelligent router"),
                    ("redis", "Redis instance"),
                    ("results", "Result cache's Redis"),
                    ("embedder", "Embedder"),
                ],
                max_length=10,
            ),
        ),
    ]
