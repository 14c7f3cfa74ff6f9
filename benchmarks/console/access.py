"""Prints how to call the console of the home that KEEPWARM_HOME names."""

import sys

import django
import msgspec

from benchmarks.console.site import CSRF_SECRET, Access, name_of


def access() -> Access:
    # These need Django set up.
    from django.conf import settings
    from django.contrib.auth.models import User
    from django.test import Client

    from benchmarks.console.reads import reads
    from console.models import ApiToken
    from deployments.models import Service

    def signed_in(user: User) -> dict[str, str]:
        client = Client()
        client.force_login(user)
        cookies = {name: cookie.value for name, cookie in client.cookies.items()}
        return cookies | {settings.CSRF_COOKIE_NAME: CSRF_SECRET}

    administrator, service = User.objects.earliest("pk"), Service.objects.get(name=name_of(0))
    return Access(
        token=ApiToken.issue(administrator),
        administrator=signed_in(administrator),
        developer=signed_in(User.objects.latest("pk")),
        model=service.spec.model,
        reads=reads(administrator, service),
    )


if __name__ == "__main__":
    django.setup()
    sys.stdout.buffer.write(msgspec.json.encode(access()))
