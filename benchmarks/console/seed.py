"""Seeds the home that KEEPWARM_HOME names with so many services."""

import sys

import django

from benchmarks.console import cluster


def seed(size: int) -> None:
    # These need Django set up.
    from django.conf import settings
    from django.core.management import call_command

    from benchmarks.console import fleet
    from benchmarks.console.history import seed_history
    from console.launch.database import prepare_database
    from deployments.defaults import create_default_places
    from deployments.models import Service, Workspace

    call_command("migrate", verbosity=0)
    create_default_places(fleet.NETWORK)
    prepare_database()
    if not (seeded := settings.HOME.path / "seeded").exists():
        fleet.seed_fleet(Workspace.objects.get(), size)
        seed_history(Service.objects.all())
        seeded.touch()
    Service.objects.exclude(name__startswith="service-").delete()  # of an earlier run's writes


if __name__ == "__main__":
    django.setup()
    cluster.pretend()
    seed(int(sys.argv[1]))
