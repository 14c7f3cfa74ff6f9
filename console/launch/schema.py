"""How the database stands to this release. Its version is the migrations that it has had."""

from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from deployments.errors import SetupError


def connect() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise SetupError(f"Cannot open the database. Check DATABASE_URL.\n{error}") from None


def require_known_schema() -> None:
    connect()
    loader = MigrationLoader(connection)
    unknown = loader.applied_migrations.keys() - loader.disk_migrations.keys()
    if newer := sorted(f"{app}.{name}" for app, name in unknown if app in loader.migrated_apps):
        raise SetupError(
            f"The database is from a newer Keepwarm: it has had {newer[-1]}, which this one "
            "lacks. Upgrade Keepwarm, or restore a backup from before the upgrade."
        )


def is_schema_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
