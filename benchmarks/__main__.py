"""Runs a benchmark with the Redis and the engine that Keepwarm installs for this machine."""

import os
import sys

from console import environment
from deployments.errors import SetupError
from deployments.runtimes.local import machine, tools
from inference.config.pod import Device

_ON_CPU = ("batch", "ttft")
_WITH_ENGINE = (*_ON_CPU, "deploy_time", "semantic", "tiers")
NAMES = (
    *_WITH_ENGINE,
    *("capacity_curve", "console", "eviction", "growth", "perceptual", "pull", "result_cache"),
    *("router_alone", "router_scale", "simulator", "width"),
)


def main() -> None:
    if len(sys.argv) < 2 or (name := sys.argv[1]) not in NAMES:
        sys.exit(f"Usage: bin/bench {{{','.join(NAMES)}}} [--help]")
    cache = environment.cache()
    redis = tools.redis_server(cache, environment.path("KEEPWARM_REDIS_SERVER"))
    os.environ["KEEPWARM_REDIS_SERVER"] = str(redis)
    if name in _WITH_ENGINE:
        device: Device = "cuda" if machine.capacity().gpus and name not in _ON_CPU else "cpu"
        chosen = environment.path("KEEPWARM_ENGINE_PYTHON")
        engine = tools.engine_python(cache, chosen, device, lambda *_: None)
        os.environ["KEEPWARM_ENGINE_PYTHON"] = str(engine)
    os.execv(sys.executable, [sys.executable, "-m", f"benchmarks.{name}", *sys.argv[2:]])


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        sys.exit(str(error))
