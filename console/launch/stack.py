"""The console's own processes: broker, web server and worker, under the home's supervisor."""

import contextlib
import errno
import logging
import socket
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import psutil
from django.conf import settings
from django.db import DatabaseError
from filelock import FileLock, Timeout

from console.launch import parts
from console.launch.watchdog import Watchdog, Watched, broker_answers, has_pulse, web_answers
from console.launch.web import address_of
from deployments import power
from deployments.errors import SetupError
from deployments.home import BROKER_PORT, SUPERVISOR_PORT
from deployments.reconciler.causes import cause_in
from deployments.runtimes.local import tools
from deployments.runtimes.local.handed_down import hand_down_settings
from deployments.runtimes.local.program import Launch, Program
from deployments.runtimes.local.redis import redis_launch
from deployments.runtimes.local.supervisor import Supervisor, SupervisorUnreachable
from deployments.runtimes.local.survivor import is_alive
from deployments.units import MIB

logger = logging.getLogger(__name__)

_RELAUNCH_SECONDS = 5  # at least, between two
_START_SECONDS = 90
_STOP_SECONDS = 60


@contextlib.contextmanager
def only_one_in_this_home() -> Iterator[None]:
    if not settings.HOME.has_folder:
        raise SetupError(
            "With KEEPWARM_SECRET_KEY there is no home to run in. "
            "Unset it, or run each process with `keepwarm part`."
        )
    lock = FileLock(settings.HOME.path / "up.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise SetupError(
            f"Keepwarm is already running from {settings.HOME.path}. "
            "For a second one, set KEEPWARM_HOME and KEEPWARM_PORT."
        ) from None
    with contextlib.ExitStack() as held:
        held.callback(lock.release)
        yield


class Stack:
    def __init__(self) -> None:
        self._home = settings.HOME
        self._supervisor = Supervisor(self._home)
        self._supervisord: psutil.Process | None = None
        self._relaunch_at = 0.0
        self._watchdog = Watchdog()
        self._is_adopted = False
        self._broker, self._web, self._worker = (
            Program(self._home.path / "console" / name) for name in ("broker", "web", "worker")
        )

    def end_former_console(self) -> None:
        """Call it before migrating, since that console may run an earlier release."""
        self._supervisord = self._left_running()
        if not self._supervisord and self._supervisor.has_survivors():
            self._await_supervisor(self._supervisor.relaunch().pid)
        self._is_adopted = bool(self._supervisord)
        if self._is_adopted:
            self._stop_programs(self._worker, self._web, self._broker)

    def take_over(self) -> None:
        """Adopts the services that a former `keepwarm up` left running. They go on serving."""
        if not self._is_adopted:
            # Before any record is changed: a running copy may have the same database.
            _require_port(
                self._home.control_address, SUPERVISOR_PORT, "Is a copy of this home running?"
            )
            self._supervisor.forget_programs()
            if not (self._home.path / "services").exists():
                power.forget_pods()
            power.note_outage()
        advice = "Stop what holds it, or choose another with KEEPWARM_PORT."
        _require_port(settings.KEEPWARM_HOST, settings.KEEPWARM_PORT, advice)

    def start(self) -> None:
        server = tools.redis_server(settings.KEEPWARM_CACHE, settings.KEEPWARM_REDIS_SERVER)
        hand_down_settings(self._home)
        if not self._supervisord:
            self._await_supervisor(self._supervisor.launch().pid)
        if self._home.broker_url == settings.CELERY_BROKER_URL:
            address, password = self._home.control_address, self._home.password("broker")
            launch = redis_launch(self._broker, server, address, BROKER_PORT, password, 256 * MIB)
            self._supervisor.start(self._broker, launch)
        self._start_python(self._web, *parts.watched_web())
        self._start_python(
            self._worker, *parts.worker(), "--beat", "--include", "console.launch.pulse"
        )
        _wait(self._answers, f"The console did not start. See {self._web.log_path}.")
        self._watch()

    def keep_supervised(self) -> None:
        """Call it now and then. Replaces a supervisord that has died."""
        if self._is_alive() or time.monotonic() < self._relaunch_at:
            return
        self._relaunch_at = time.monotonic() + _RELAUNCH_SECONDS
        logger.warning("The process supervisor ended. Restarting it.")
        try:
            self._supervisord = psutil.Process(self._supervisor.relaunch().pid)
        except (OSError, SetupError) as error:  # the services go on, and the next call tries again
            logger.warning("That failed: %s", error)

    @property
    def has_adopted_services(self) -> bool:
        return self._is_adopted and self._is_alive()

    def stop(self) -> None:
        self._watchdog.stop()
        if not self._supervisord:
            return
        with contextlib.suppress(SupervisorUnreachable, SetupError):
            # The worker first, or it would start again what is being stopped.
            self._stop_programs(self._worker)
            with contextlib.suppress(DatabaseError):  # it may be down, or half migrated
                power.read_last_counters()
            self._supervisor.shut_down()
            _wait(lambda: not self._is_alive(), "", _STOP_SECONDS)
        self._kill_supervisord()
        self._supervisor.forget_programs()
        power.note_outage()

    def _left_running(self) -> psutil.Process | None:
        with contextlib.suppress(psutil.Error, OSError):
            # The supervisor of a copy of this home answers too, having the same password.
            pid = self._supervisor.pid()
            if pid and self._home.path.samefile((supervisord := psutil.Process(pid)).cwd()):
                return supervisord
        return None

    def _watch(self) -> None:
        def watch(program: Program, answers: Callable[[], bool]) -> None:
            name, kill = program.folder.name, program.end_leftovers
            self._watchdog.watch(Watched(name, lambda: program.last_run().number, answers, kill))

        def pid() -> int:
            return self._supervisord.pid if self._supervisord else 0

        self._watchdog.watch(
            Watched("supervisor", pid, self._supervisor.pid, self._kill_supervisord)
        )
        url = settings.KEEPWARM_LOCAL_URL
        watch(self._web, lambda: web_answers(url) or has_pulse(self._web.folder))
        # A sweep is sent every second, so this covers the schedule and the queue too.
        watch(self._worker, partial(has_pulse, self._worker.folder))
        if self._broker.supervisor_file.exists():
            watch(self._broker, partial(broker_answers, self._home.broker_url))

    def _await_supervisor(self, pid: int) -> None:
        self._supervisord = psutil.Process(pid)
        failure = f"The process supervisor did not start. See {self._supervisor.log_path}."
        _wait(lambda: self._supervisor.pid() or not self._is_alive(), failure)
        if not self._is_alive():
            raise SetupError(failure)

    def _kill_supervisord(self) -> None:
        if self._supervisord:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._supervisord.kill()

    def _is_alive(self) -> bool:
        return bool(self._supervisord and is_alive(self._supervisord))

    def _start_python(self, program: Program, *module_and_arguments: str) -> None:
        command = [sys.executable, "-u", "-m", *module_and_arguments]
        self._supervisor.start(program, Launch(command, inherits_environment=True))

    def _stop_programs(self, *programs: Program) -> None:
        def stopped() -> bool:
            return all([self._supervisor.stop(program) for program in programs])  # noqa: C419

        _wait(stopped, "The console's former processes did not stop.", _STOP_SECONDS)

    def _answers(self) -> bool:
        for program in (self._broker, self._web, self._worker):
            if program.supervisor_file.exists() and program.last_run().number > 1:
                cause = cause_in("".join(program.log()[-2:-1]))
                raise SetupError(f"The console's {program.folder.name} cannot start. {cause}")
        return web_answers(settings.KEEPWARM_LOCAL_URL)


def _require_port(host: str, port: int, advice: str) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((address_of(host), port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(f"Port {port} on {host} is taken. {advice}") from None
        raise SetupError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Check KEEPWARM_HOST and KEEPWARM_PORT."
        ) from None


def _wait(condition: Callable[[], object], failure: str, seconds: float = _START_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SetupError(failure)
        time.sleep(0.1)
