"""Keepwarm's side: `keepwarm up` in a home of its own, driven through the REST API."""

import contextlib
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.install import running_install
from benchmarks.pods import SMALL_MODEL
from benchmarks.ttft import setting
from benchmarks.ttft.programs import BenchmarkError
from benchmarks.ttft.vllm_pod import Features, command, common_flags, pod_config

SPEC = {
    "name": setting.SERVICE,
    "model": SMALL_MODEL,
    "replicas": setting.PODS,
    "cores_per_pod": 1,
    "engine": {
        "dtype": setting.DTYPE,
        "max_model_len": setting.MAX_MODEL_LEN,
        "device_cache": f"{setting.DEVICE_CACHE_BYTES // 2**20}MiB",
    },
    "context_cache": {"capacity": f"{setting.HOST_CACHE_BYTES // 2**20}MiB", "eviction": "lru"},
    "result_cache": {"enabled": False},
}


class Keepwarm:
    def __init__(self, stack: contextlib.ExitStack, folder: Path) -> None:
        _require_this_checkout()
        self._install = stack.enter_context(running_install(folder, {"CUDA_VISIBLE_DEVICES": ""}))
        self._call = self._install.call
        self._call("POST", "", SPEC)
        self._wait_for_pods(but=set())
        self._require_equal_engines()
        key = self._call("POST", f"{setting.SERVICE}/keys/", {})["key"]
        self.endpoint = setting.Endpoint(f"{self._service()['endpoint']}/chat/completions", key)

    def restart(self) -> list[list[int]]:
        old = set(_pods(self._service()))
        self._call("POST", f"{setting.SERVICE}/restart/")
        self._wait_for_pods(but=old)
        return [pod["cores"] for pod in _pods(self._service()).values()]

    def check(self) -> None:
        """A service is Degraded while its router cannot follow the caches."""
        if (service := self._service())["status"] != "Running":
            raise BenchmarkError(f"Keepwarm's service is {service['status']}. {service['reason']}")

    def _wait_for_pods(self, but: set[str]) -> None:
        self._install.wait_until(
            setting.SERVICE,
            lambda service: service["status"] == "Running" and but.isdisjoint(_pods(service)),
        )

    def _require_equal_engines(self) -> None:
        name = next(iter(_pods(self._service())))
        ours = common_flags(self._call("GET", f"{setting.SERVICE}/pods/{name}/log/")["command"])
        theirs = common_flags(command(pod_config(name, 0, ""), Features(True, True, True)))
        if unequal := sorted(flag for flag in ours | theirs if ours.get(flag) != theirs.get(flag)):
            raise BenchmarkError(f"The sides' engines differ in {', '.join(unequal)}.")

    def _service(self) -> Any:
        return self._call("GET", f"{setting.SERVICE}/")


def _pods(service: Any) -> dict[str, Any]:
    return {pod["name"]: pod for pod in service["pods"] if pod["role"] == "inference"}


def _require_this_checkout() -> None:
    """The console's programs run in other folders, so they use the installed Keepwarm."""
    where = [sys.executable, "-I", "-c", "import router; print(router.__path__[0])"]
    installed = Path(subprocess.check_output(where, text=True).strip()).parent
    if not installed.samefile(setting.CHECKOUT):
        raise BenchmarkError(
            f"This Python has the Keepwarm of {installed}. Use {setting.CHECKOUT}/.venv/bin/python."
        )
