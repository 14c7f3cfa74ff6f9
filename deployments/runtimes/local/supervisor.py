"""The home's supervisord, which keeps programs running while the console is not."""

import configparser
import contextlib
import hashlib
import http.client
import io
import os
import subprocess
import sys
import xmlrpc.client
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from deployments.disk import write_private
from deployments.home import SUPERVISOR_PORT, Home
from deployments.runtimes.local.program import Launch, Program

# Supervisord never sees the home's path, in which it would misread % and [.
_MAIN_FILE = "supervisord.conf"
_PROGRAM_FILES = ("console/*/program.conf", "services/*/*/program.conf")
_SUPERVISORD = f"{__package__}.supervisord"
_AT_REST = {"STOPPED", "FATAL"}
_TIMEOUT_SECONDS = 10


class SupervisorUnreachable(Exception):
    pass


class _Transport(xmlrpc.client.Transport):
    def make_connection(self, host: Any) -> http.client.HTTPConnection:
        connection = super().make_connection(host)
        connection.timeout = _TIMEOUT_SECONDS
        return connection


class Supervisor:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.log_path = home.path / "supervisor.log"

    def launch(self) -> subprocess.Popen[bytes]:
        """Starts supervisord with no programs, in a session that the terminal's signals miss."""
        self.forget_programs()
        digest = hashlib.sha1(self._home.password("supervisor").encode()).hexdigest()
        _write_ini(
            self._home.path / _MAIN_FILE,
            {
                "supervisord": {
                    "nodaemon": "true",
                    "silent": "true",
                    "umask": "077",
                    "logfile": self.log_path.name,
                    "logfile_maxbytes": "5MB",
                    "logfile_backups": "1",
                    "pidfile": "supervisord.pid",
                    "childlogdir": ".",
                    "nocleanup": "true",
                },
                "inet_http_server": {
                    "port": f"{self._home.control_address}:{SUPERVISOR_PORT}",
                    "username": "keepwarm",
                    "password": "{SHA}" + digest,
                },
                "rpcinterface:supervisor": {
                    "supervisor.rpcinterface_factory": (
                        "supervisor.rpcinterface:make_main_rpcinterface"
                    )
                },
                "include": {"files": " ".join(_PROGRAM_FILES)},
            },
        )
        return self._spawn()

    def relaunch(self) -> subprocess.Popen[bytes]:
        """Replaces a supervisord that has died. What still runs is taken over, and not stopped."""
        for program in self._programs():
            # It may have finished, and the reconciler knows.
            if program.launch().runs_once and not program.processes():
                _forget(program)
        return self._spawn()

    def has_survivors(self) -> bool:
        return any(program.processes() for program in self._programs())

    def _spawn(self) -> subprocess.Popen[bytes]:
        with self.log_path.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", _SUPERVISORD, "-c", f"/proc/self/cwd/{_MAIN_FILE}"],
                cwd=self._home.path,
                env=os.environ | {"KEEPWARM_PYTHON": sys.executable},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def forget_programs(self) -> None:
        """With supervisord gone, ends all that it left running."""
        for program in self._programs():
            _forget(program)

    def pid(self) -> int | None:
        with contextlib.suppress(SupervisorUnreachable), self._connect() as rpc:
            return int(rpc.getPID())
        return None

    def running(self) -> set[Program]:
        """The programs that have been started and not stopped."""
        with self._connect() as rpc:
            return {
                Program(self._home.path.joinpath(*info["name"].split("_")))
                for info in rpc.getAllProcessInfo()
                if info["statename"] not in _AT_REST
            }

    def start(self, program: Program, launch: Launch) -> None:
        if not self.stop(program):
            return
        name, folder = self._name(program), program.folder.relative_to(self._home.path)
        program.install(launch)
        # Only fixed text and our own names go in here. The command stays in the program's folder.
        options = {
            "command": f'"%(ENV_KEEPWARM_PYTHON)s" -m {Program.__module__}',
            "directory": str(folder),
            "autorestart": "unexpected" if launch.runs_once else "true",
            "startsecs": "0",
            "stopasgroup": "true",
            "killasgroup": "true",
            "stopwaitsecs": str(launch.stop_seconds),
            "redirect_stderr": "true",
            "stdout_logfile": str(folder / program.log_path.name),
            "stdout_logfile_maxbytes": "20MB",
            "stdout_logfile_backups": "1",
        }
        with self._editing(), self._connect() as rpc:
            _write_ini(program.supervisor_file, {f"program:{name}": options})
            rpc.reloadConfig()
            rpc.addProcessGroup(name)

    def stop(self, program: Program) -> bool:
        """Asks the program to stop. True once it has, and supervisord no longer knows it."""
        name, file = self._name(program), program.supervisor_file
        if not file.exists():
            return True
        with self._editing(), self._connect() as rpc:
            for info in rpc.getAllProcessInfo():
                if info["name"] == name:
                    rpc.stopProcessGroup(name, False)
                    if rpc.getProcessInfo(name)["pid"]:
                        return False
                    rpc.removeProcessGroup(name)
            file.unlink(missing_ok=True)
        program.end_leftovers()
        return True

    def shut_down(self) -> None:
        with self._connect() as rpc:
            # All at once: supervisord by itself would stop them one after another.
            rpc.stopAllProcesses(False)
            rpc.shutdown()

    def _programs(self) -> list[Program]:
        files = (file for pattern in _PROGRAM_FILES for file in self._home.path.glob(pattern))
        return [Program(file.parent) for file in files]

    def _name(self, program: Program) -> str:
        return "_".join(program.folder.relative_to(self._home.path).parts)

    def _editing(self) -> FileLock:
        """Supervisord reads every program's file whenever one is added."""
        return FileLock(self._home.path / "supervisor.lock", timeout=_TIMEOUT_SECONDS)

    @contextlib.contextmanager
    def _connect(self) -> Iterator[Any]:
        login = f"keepwarm:{self._home.password('supervisor')}"
        address = f"{self._home.control_address}:{SUPERVISOR_PORT}"
        try:
            with xmlrpc.client.ServerProxy(f"http://{login}@{address}/RPC2", _Transport()) as proxy:
                yield proxy.supervisor
        except (OSError, http.client.HTTPException, xmlrpc.client.Fault) as error:
            raise SupervisorUnreachable(f"The process supervisor failed: {error}") from error
        except xmlrpc.client.ProtocolError as error:  # its text holds the password
            raise SupervisorUnreachable(f"{address} answered {error.errcode}.") from None


def _forget(program: Program) -> None:
    program.end_leftovers()
    program.supervisor_file.unlink(missing_ok=True)


def _write_ini(path: Path, sections: Mapping[str, Mapping[str, str]]) -> None:
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    write_private(path, text.getvalue().encode())
