"""The folder of one supervised program, and the entry point through which each run starts.

Supervisor restarts a program at once and forgets the rest of its process group. Starting through
this module adds back-off, and ends whatever the former run left holding ports or memory. If
that run has outlived a former supervisord, it is taken over instead.
"""

import contextlib
import os
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from deployments.disk import write_private
from deployments.runtimes.local.handed_down import environment_for
from deployments.runtimes.local.logs import Log, heading
from deployments.runtimes.local.sealed import become_input, unseal
from deployments.runtimes.local.survivor import stand_for
from deployments.versions import read_versioned

_VERSION = 1  # of a program's folder, its sealed input included
_LONGEST_BACK_OFF_SECONDS = 60
_STEADY_SECONDS = 600  # a run this long clears the back-off
_RUN_BYTES = 256

# A proxy or a token of the console's is none of a pod's business.
_PLAIN_VARIABLES = re.compile(r"PATH|HOME|USER|LANG|TZ|LD_LIBRARY_PATH|(CUDA|NCCL|OPENBLAS)_\w+")


class Launch(msgspec.Struct, frozen=True):
    command: list[str]
    environment: dict[str, str] = {}
    inherits_environment: bool = False
    stop_seconds: int = 10
    runs_once: bool = False  # not restarted after exit status 0
    sealed_input: str | None = None
    version: int = _VERSION


class Run(msgspec.Struct, frozen=True):
    number: int = 0
    process_group: int = 0
    starts_at: float = 0
    streak: int = 0  # short runs just before this one
    proxy_group: int = 0  # what stands for it, once it has outlived a supervisord


@dataclass(frozen=True)
class Program:
    folder: Path

    @property
    def log_path(self) -> Path:
        return self.folder / "output.log"

    @property
    def supervisor_file(self) -> Path:
        """Exists while the present supervisord knows the program."""
        return self.folder / "program.conf"

    def install(self, launch: Launch) -> None:
        self.end_leftovers()
        write_private(self.folder / "launch.json", msgspec.json.encode(launch))
        write_private(self.folder / "run.json", msgspec.json.encode(Run()).ljust(_RUN_BYTES))

    def launch(self) -> Launch:
        return read_versioned(self.folder / "launch.json", Launch, _VERSION)

    def input(self) -> bytes | None:
        sealed = self.launch().sealed_input
        return unseal(sealed, self.folder) if sealed else None

    def last_run(self) -> Run:
        try:
            return msgspec.json.decode((self.folder / "run.json").read_bytes(), type=Run)
        except FileNotFoundError:
            return Run()

    def record(self, run: Run) -> None:
        """In place, which takes no room: a full disk must not keep the program down."""
        with (self.folder / "run.json").open("r+b") as file:
            file.write(msgspec.json.encode(run).ljust(_RUN_BYTES))

    def log(self) -> list[str]:
        """The end of the output, one item for each run."""
        return Log(self.log_path).recent_runs()

    def processes(self) -> list[psutil.Process]:
        """The last run's. Their folder tells them from a reused process id."""
        run, found = self.last_run(), []
        groups = {run.process_group, run.proxy_group} - {0}
        for process in psutil.process_iter() if groups else ():
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) in groups and self.folder.samefile(process.cwd()):
                    found.append(process)
        return found

    def end_leftovers(self) -> None:
        left = self.processes()
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=5)

    def run(self) -> None:
        last = self.last_run()
        for process in self.processes():
            if process.pid == last.process_group:
                self.record(msgspec.structs.replace(last, proxy_group=os.getpgrp()))
                stand_for(process)
                sys.exit(1)
        self.end_leftovers()
        now = time.time()
        streak = last.streak + 1 if now - last.starts_at < _STEADY_SECONDS else 0
        delay = min(2 ** (streak - 1), _LONGEST_BACK_OFF_SECONDS) if streak else 0
        Log(self.log_path).close_run()
        print(heading(time.strftime("%F %T %Z", time.localtime(now + delay))))
        sys.stdout.flush()
        self.record(Run(last.number + 1, os.getpgrp(), now + delay, streak))
        time.sleep(delay)
        launch = self.launch()  # after the back-off, which a folder that cannot be read needs too
        if launch.inherits_environment:
            inherited = environment_for(self.folder)
        else:
            inherited = {k: v for k, v in os.environ.items() if _PLAIN_VARIABLES.fullmatch(k)}
        if launch.sealed_input:
            become_input(self.input() or b"")
        os.execve(launch.command[0], launch.command, inherited | launch.environment)


if __name__ == "__main__":
    Program(Path.cwd()).run()
