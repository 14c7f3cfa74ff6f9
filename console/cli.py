"""The `keepwarm` program."""

import os
import sys

from deployments.errors import SetupError


def main() -> None:
    if sys.platform != "linux":
        sys.exit("Keepwarm runs on Linux only. On Windows use WSL 2, and on macOS a Linux VM.")
    os.umask(0o077)
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    from django.core.management import execute_from_command_line

    try:
        execute_from_command_line()
    except SetupError as error:
        sys.exit(str(error))
