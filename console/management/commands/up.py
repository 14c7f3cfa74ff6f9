import shlex
import signal
import sys
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from console import environment
from console.examples import endpoint_curl
from console.launch import succession
from console.launch.database import first_password, prepare_database
from console.launch.schema import require_known_schema
from console.launch.terminal import Terminal, is_journalled
from deployments.disk import write_private
from deployments.errors import Conflict, Refused, SetupError
from deployments.models import Service, Status

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SUCCESSION_SIGNALS = (succession.LEAVE, succession.RELOAD)
_LEFT_RUNNING = (
    "Services go on serving. `keepwarm up` takes them over, and `keepwarm down` stops them."
)
_SOURCE_NAMES = {
    "computed": "computed",
    "device": "from the device cache",
    "host": "from the host cache",
    "peer": "pulled from the other pod",
}


class Command(BaseCommand):
    help = "Runs the console and its services until Ctrl-C."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--demo", action="store_true", help="deploy a small model and time its cache tiers"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        from console.launch.stack import Stack, only_one_in_this_home  # too slow for --help

        self.terminal, self.stack = Terminal(), Stack()
        self.say = self.terminal.console.print
        _handle(_STOP_SIGNALS, signal.default_int_handler)
        _handle(_SUCCESSION_SIGNALS, succession.give_way)
        with only_one_in_this_home():
            try:
                self._start()
                if options["demo"]:
                    self._demo()
                self.terminal.follow(until=self.stack.keep_supervised)
            except succession.GivingWay as giving_way:
                if giving_way.starts_again:
                    succession.start_again()
                self.say(_LEFT_RUNNING)
            except KeyboardInterrupt:
                self._stop()
                self.say("Stopped. Services that were running come back at the next start.")
            except Exception:
                # An upgrade that fails must not take down what was serving before it.
                if self.stack.has_adopted_services:
                    self.say(_LEFT_RUNNING)
                else:
                    self._stop()
                raise

    def _stop(self) -> None:
        # A second Ctrl-C must not leave pods behind.
        _handle((*_STOP_SIGNALS, *_SUCCESSION_SIGNALS), signal.SIG_IGN)
        try:
            self.say("\nStopping…")
        finally:  # also when the terminal is gone
            self.stack.stop()

    def _start(self) -> None:
        with self.terminal.console.status("Starting the console…"):
            require_known_schema()
            self.stack.end_former_console()
            administrator = prepare_database()
            self.stack.take_over()
            self.stack.start()
        write_private(environment.console_url_file(), settings.KEEPWARM_LOCAL_URL.encode())
        succession.say_ready()
        self.say(f"\nKeepwarm is at {settings.KEEPWARM_URL}/", style="bold")
        self.say(f"  User:      {administrator.username}")
        if is_journalled():
            advice = "run `keepwarm reset-password` with this unit's user and settings"
            self.say(f"  Password:  not shown in the journal. To set one, {advice}.")
        elif password := first_password(administrator):
            command = shlex.join([sys.argv[0], "reset-password"])
            self.say(f"  Password:  {password}")
            self.say(f"  It is shown this once. To set another: {command}")
        self.say(f"  Data:      {settings.HOME.path}\nPress Ctrl-C to stop.\n")

    def _demo(self) -> None:
        from deployments import demo, keys  # slow to load, with all that deploying takes

        try:
            service = self._once_running(demo.deploy_demo())
            self.say("\nTime to first token for one long prompt:", style="bold")
            for timing in demo.time_the_tiers(service):
                tokens = f"{getattr(timing.tokens, timing.source):,} of {timing.tokens.total:,}"
                self.say(
                    f"  {_SOURCE_NAMES[timing.source]:<26}{timing.seconds:6.2f} s"
                    f"   ({timing.pod}, {tokens} tokens)"
                )
            _, key = keys.create_key(service, keys.DEFAULT_TENANT)
            self.say("\nTry it:", style="bold")
            self.say(f"{endpoint_curl(service, key)}\n")
        except (Refused, Conflict, SetupError) as error:
            self.say(f"The demo cannot run. {error}", style="red")

    def _once_running(self, demo: Service) -> Service:
        stored = Service.objects.filter(pk=demo.pk)

        def settled() -> bool:
            self.stack.keep_supervised()
            return not stored.filter(
                status__in=set(Status) - {Status.RUNNING, Status.FAILED, Status.STOPPED}
            ).exists()

        self.terminal.follow(until=settled)
        if not (service := stored.filter(status=Status.RUNNING).first()):
            raise SetupError("Its service is not running.")
        return service


def _handle(numbers: tuple[int, ...], handler: Any) -> None:
    for number in numbers:
        # Under nohup, a hang-up is meant to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
