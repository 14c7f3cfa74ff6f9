from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Value
from django.db.models.functions import Replace


def drop_masks(apps: Apps, schema_editor: object) -> None:
    """PostgreSQL adds /32 to an address when its column becomes text."""
    for model, fields in {"Pod": ["address"], "Service": ["address", "redis_address"]}.items():
        bare = {field: Replace(field, Value("/32")) for field in fields}
        apps.get_model("deployments", model).objects.update(**bare)


class Migration(migrations.Migration):
    dependencies = [("deployments", "0008_workloads")]

    operations = [migrations.RunPython(drop_masks, migrations.RunPython.noop)]
