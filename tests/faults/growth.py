"""Whether a program's memory and file handles stay flat over a long run."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

MIB = 2**20
# Python takes memory from the system a mebibyte at a time, and each thread keeps some of its own.
_SLACK_BYTES, _SLACK_SHARE, _SLACK_HANDLES = 2 * MIB, 0.02, 4


def sample(install):
    """By program: the bytes that no file backs, and the open files and sockets."""
    found = {}
    for process in [*install.processes(), psutil.Process(install.process.pid)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            folder, memory = Path(process.cwd()), process.memory_info()
            name = {install.home: "supervisor", install.folder: "up"}.get(folder, folder.name)
            used, handles = found.get(name, (0, 0))
            found[name] = used + memory.rss - memory.shared, handles + process.num_fds()
    return found


@dataclass(frozen=True)
class Growth:
    """The medians of each sixth of the run. Caches fill during the first half."""

    memory: list[float]
    handles: list[float]

    @classmethod
    def of(cls, samples):
        count = len(samples)
        sixths = [samples[count * n // 6 : count * (n + 1) // 6] for n in range(6)]
        return cls(*([median(one[at] for one in sixth) for sixth in sixths] for at in (0, 1)))

    @property
    def is_flat(self):
        slack = max(_SLACK_BYTES, _SLACK_SHARE * self.memory[2])
        return (
            self.memory[-1] <= self.memory[2] + slack
            and self.handles[-1] <= self.handles[2] + _SLACK_HANDLES
        )

    def __str__(self):
        memory = "".join(f"{used / MIB:7.1f}" for used in self.memory)
        return f"{memory} MiB {''.join(f'{count:5.0f}' for count in self.handles)} handles"
