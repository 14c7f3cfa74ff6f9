"""The `keepwarm` program."""

import os
import sys
from importlib import import_module
from types import ModuleType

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
                _print_commands()
            case ["version" | "--version"]:  # which would be Django's
                from importlib.metadata import version

                print(version("keepwarm"))
            case _:
                _load_django().execute_from_command_line()
    except SetupError as error:
        sys.exit(str(error))


def _run_client(name: str, arguments: list[str]) -> None:
    sys.exit(import_module(f"console.{name}.command").main(arguments))


def _print_commands() -> None:
    """Django's own list has forty more, most of them for developing a site."""
    management = _load_django()
    own = sorted(name for name, app in management.get_commands().items() if app == "console")
    in_home = {name: management.load_command_class("console", name).help for name in own}
    print("Usage: keepwarm COMMAND [--help]")
    for heading, commands in (("On the console's machine", in_home), ("Anywhere", _CLIENTS)):
        print(f"\n{heading}:")
        for name, purpose in commands.items():
            print(f"  {name:<16}{purpose}")
    print("\nDjango's commands work too, such as changepassword, createsuperuser and check.")


def _load_django() -> ModuleType:
    if sys.platform != "linux":
        sys.exit("Keepwarm runs on Linux only. On Windows use WSL 2, and on macOS a Linux VM.")
    os.umask(0o077)
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    with loading_for_good():
        import django
        from django.core import management

        django.setup()
    return management
