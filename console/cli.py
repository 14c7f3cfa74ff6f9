"""The `keepwarm` program."""

import os
import sys
from importlib import import_module

from console.loading import loading_for_good
from deployments.errors import SetupError

# These only make HTTP calls, perhaps from another machine. They need no home and no Django.
_CLIENTS = {
    "apply": "Creates or replaces a service from a YAML or JSON file.",
    "batch": "Sends an OpenAI batch file, grouped by shared prefix.",
}


def main() -> None:
    try:
        match sys.argv[1:]:
            case [name, *arguments] if name in _CLIENTS:
                _run_client(name, arguments)
            case ["help", name] if name in _CLIENTS:
                _run_client(name, ["--help"])
            case [] | ["help" | "--help" | "-h"]:
                _run_in_home()
                print("\n[also from other machines]")
                for name, purpose in _CLIENTS.items():
                    print(f"    {name}  {purpose}")
            case _:
                _run_in_home()
    except SetupError as error:
        sys.exit(str(error))


def _run_client(name: str, arguments: list[str]) -> None:
    sys.exit(import_module(f"console.{name}.command").main(arguments))


def _run_in_home() -> None:
    if sys.platform != "linux":
        sys.exit("Keepwarm runs on Linux only. On Windows use WSL 2, and on macOS a Linux VM.")
    os.umask(0o077)
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    with loading_for_good():
        import django
        from django.core.management import execute_from_command_line

        django.setup()
    execute_from_command_line()
