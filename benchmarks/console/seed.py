"""Seeds the home that KEEPWARM_HOME names with so many services, and prints how to call it."""

import sys

import django
import msgspec

from benchmarks.console import cluster
from benchmarks.console.site import Access, name_of


def seed(size: int) -> Access:
    # These need Django set up.
    from django.conf import settings
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.test import Client

    from benchmarks.console import fleet
    from benchmarks.console.history import seed_history
    from benchmarks.console.reads import reads
    from console.launch.database import prepare_database
    from console.models import ApiToken
    from deployments.defaults import create_default_places
    from deployments.models import Service, Workspace

    def signed_in(user: User) -> dict[str, str]:
        client = Client()
        client.force_login(user)
        return {name: cookie.value for name, cookie in client.cookies.items()}

    call_command("migrate", verbosity=0)
    create_default_places(fleet.NETWORK)
    administrator, seeded = prepare_database(), settings.HOME.path / "seeded"
    if not seeded.exists():
        fleet.seed_fleet(Workspace.objects.get(), size)
        seed_history(Service.objects.all())
        seeded.touch()
    Service.objects.exclude(name__startswith="service-").delete()  # of an earlier run's writes
    return Access(
        token=ApiToken.issue(administrator),
        administrator=signed_in(administrator),
        developer=signed_in(User.objects.get(username="user-1")),
        model=str(fleet.model_folder()),
        reads=reads(administrator, Service.objects.get(name=name_of(0))),
    )


if __name__ == "__main__":
    django.setup()
    cluster.pretend()
    sys.stdout.buffer.write(msgspec.json.encode(seed(int(sys.argv[1]))))
