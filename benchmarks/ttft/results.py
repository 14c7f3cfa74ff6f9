"""The results folder: one JSON file for each run, written when the run is whole."""

from pathlib import Path

import msgspec


class Reply(msgspec.Struct, kw_only=True):
    """Times are seconds. They count from when the request was due, even if it left late."""

    due: float  # from the start of the run
    returning: bool
    sent_late: float = 0
    first_token: float = 0
    last_token: float = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0  # the engine's count
    answer_tokens: int = 0
    expected_cached_tokens: int | None = None  # Keepwarm's router's
    pod: str | None = None
    error: str | None = None


class Restart(msgspec.Struct):
    began: float
    ended: float
    cores: list[list[int]]  # of each pod afterwards


class Run(msgspec.Struct, kw_only=True):
    side: str
    workload: str
    repeat: int
    rate: float  # requests a second
    seconds: int  # in which they arrive
    replies: list[Reply] = []
    restart: Restart | None = None


class Capacity(msgspec.Struct):
    """What the opponent sustains when it is never left without work."""

    requests: int
    seconds: float


class Form(msgspec.Struct, frozen=True):
    repeats: int
    seconds: int
    restart_seconds: int  # a restart under load takes minutes, however short the form
    capacity_seconds: int


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def form(self) -> Form | None:
        return self._read("form", Form)

    def save_form(self, form: Form) -> None:
        self._write("form", form)

    def capacity(self, workload: str) -> Capacity | None:
        return self._read(f"capacity/{workload}", Capacity)

    def save_capacity(self, workload: str, capacity: Capacity) -> None:
        self._write(f"capacity/{workload}", capacity)

    def has_run(self, side: str, workload: str, repeat: int) -> bool:
        return self._path(f"{side}/{workload}-{repeat}").exists()

    def save_run(self, run: Run) -> None:
        self._write(f"{run.side}/{run.workload}-{run.repeat}", run)

    def runs(self) -> list[Run]:
        files = sorted(self.folder.glob("*/*-[0-9].json"))
        return [msgspec.json.decode(file.read_bytes(), type=Run) for file in files]

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def _read[Stored: msgspec.Struct](self, name: str, kind: type[Stored]) -> Stored | None:
        file = self._path(name)
        return msgspec.json.decode(file.read_bytes(), type=kind) if file.exists() else None

    def _write(self, name: str, value: msgspec.Struct) -> None:
        file = self._path(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(".partial")
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=1))
        partial.replace(file)
