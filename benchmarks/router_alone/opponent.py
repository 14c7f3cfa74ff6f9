"""Installs vllm-router, gives its command line, and reads whether it finds cached prompts."""

import re
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import httpx2
from uv import find_uv_bin

OPPONENT = "vllm-router==0.2.0"
HOST = "127.0.0.1"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OTEL_SDK_DISABLED": "true",
}

_HITS = {
    "kv_aware": r'^vllm_router_kv_placement_lookups_total\{.*result="hit".*\} (\d+)',
    "cache_aware": r'^vllm_router_prefix_routing_decisions_total\{.*"prefix_hit".*\} (\d+)',
}


def install_opponent(folder: Path) -> None:
    uv = find_uv_bin()
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", folder, OPPONENT, "pyzmq"], check=True)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


class VllmRouter:
    def __init__(self, environment: Path, policy: str, pod_urls: Sequence[str]) -> None:
        port, self._metrics_port = free_port(), free_port()
        self._policy = policy
        self.url = f"http://{HOST}:{port}"
        self.command: list[object] = [environment / "bin/vllm-router", "--policy", policy]
        self.command += ["--worker-urls", *pod_urls]
        self.command += ["--host", HOST, "--port", port, "--log-level", "error"]
        self.command += ["--prometheus-host", HOST, "--prometheus-port", self._metrics_port]

    def hits(self, http: httpx2.Client) -> int:
        """How often it has known who holds a prompt. Set up wrongly, it routes blind."""
        metrics = http.get(f"http://{HOST}:{self._metrics_port}/metrics").text
        return sum(map(int, re.findall(_HITS[self._policy], metrics, re.MULTILINE)))
