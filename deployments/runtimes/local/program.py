"""The folder of one supervised program, and the entry point through which each run starts.

Supervisor restarts a program at once and forgets the rest of its process group. Starting through
this module adds back-off, and ends whatever the former run left holding ports or memory.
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
from deployments.versions import read_versioned

_VERSION = 1  # of a program's folder, its sealed input included
_LONGEST_BACK_OFF_SECONDS = 60
_STEADY_SECONDS = 600  # a run this long clears the back-off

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
        (self.folder / "run.json").unlink(missing_ok=True)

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

    def log(self) -> list[str]:
        """The end of the output, one item for each run."""
        return Log(self.log_path).recent_runs()

    def end_leftovers(self) -> None:
        """Kills the last run's processes. Their folder tells them from a reused process id."""
        group, left = self.last_run().process_group, []
        for process in psutil.process_iter() if group else ():
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) == group and self.folder.samefile(process.cwd()):
                    process.kill()
                    left.append(process)
        psutil.wait_procs(left, timeout=5)

    def run(self) -> None:
        self.end_leftovers()
        last, now = self.last_run(), time.time()
        streak = last.streak + 1 if now - last.starts_at < _STEADY_SECONDS else 0
        delay = min(2 ** (streak - 1), _LONGEST_BACK_OFF_SECONDS) if streak else 0
        Log(self.log_path).close_run()
        print(heading(time.strftime("%F %T %Z", time.localtime(now + delay))))
        sys.stdout.flush()
        run = Run(last.number + 1, os.getpgrp(), now + delay, streak)
        write_private(self.folder / "run.json", msgspec.json.encode(run))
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
