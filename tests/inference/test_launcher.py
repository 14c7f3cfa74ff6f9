"""The launcher over a small program that leaves behind all that vLLM does."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import psutil
import pytest

from benchmarks.pods import own_address
from inference.client import remove_leftovers
from inference.config.pod import PodConfig

LAUNCHER = """
import sys, msgspec
from inference.config.pod import PodConfig
from inference import launcher
launcher.STOP_SECONDS = 1
config = msgspec.json.decode(sys.argv[1], type=PodConfig)
sys.exit(launcher.run(config, [sys.executable, "-c", sys.argv[2]]))
"""
ENGINE = """
import json, mmap, os, signal, subprocess
from inference.life import Life
life = Life.current()
pool, queue = f"/dev/shm/vllm_offload_{life.pool_name}.mmap", f"/dev/shm/psm_{life.incarnation}"
open(pool, "wb").close()
if "DEAF" in os.environ:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
core = subprocess.Popen(["sleep", "100"], start_new_session="STRAY" in os.environ)
files = [pool, life.folder]
if "QUEUE" in os.environ:
    with open(queue, "w+b") as file:
        file.truncate(4096)
        mapped = mmap.mmap(file.fileno(), 0)
    files.append(queue)
report = {"pids": [os.getpid(), core.pid], "files": files, "environment": dict(os.environ)}
print(json.dumps(report | {"cores": list(os.sched_getaffinity(0))}), flush=True)
core.wait()
"""


class Launched:
    def __init__(self, environment):
        host, port, _ = own_address()
        self.config = PodConfig(
            name="pod-0",
            host=host,
            port=port,
            secret="SECRET",
            model_path="",
            served_names=("small",),
            weights_id="first",
            device="cpu",
            cores=(max(os.sched_getaffinity(0)),),
            dtype="bfloat16",
            max_model_len=128,
            device_cache_bytes=1,
        )
        self.process = subprocess.Popen(
            [sys.executable, "-c", LAUNCHER, msgspec.json.encode(self.config), ENGINE],
            cwd=Path(__file__).parents[2],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        )
        self.report = json.loads(self.process.stdout.readline())
        self.engine, self.core = (psutil.Process(pid) for pid in self.report["pids"])

    def leftovers(self):
        alive = [process for process in (self.engine, self.core) if process.is_running()]
        return alive + [path for path in self.report["files"] if Path(path).exists()]


@pytest.fixture
def launch():
    launched = []

    def launch(**environment):
        launched.append(Launched(environment))
        return launched[-1]

    yield launch
    for pod in launched:
        pod.process.terminate()
        pod.process.communicate()


def test_sigterm_to_the_group_leaves_nothing(launch):
    pod = launch(STRAY="1")
    assert len(pod.leftovers()) == 4
    os.killpg(pod.process.pid, signal.SIGTERM)
    assert pod.process.wait() == 0
    assert pod.leftovers() == []


def test_an_engine_that_ignores_sigterm_is_killed_and_its_shared_memory_removed(launch):
    pod = launch(DEAF="1", QUEUE="1")
    pod.process.terminate()
    assert pod.process.wait() == 0
    assert pod.leftovers() == []


@pytest.mark.parametrize(("victim", "told"), [("engine", "on signal 9"), ("core", "with status 0")])
def test_an_engine_that_ends_unasked_is_a_failure_and_leaves_nothing(launch, victim, told):
    pod = launch()
    getattr(pod, victim).kill()
    assert pod.process.wait() == 1
    assert pod.leftovers() == []
    assert f"The engine ended {told}." in pod.process.stderr.read().decode()


def test_what_a_killed_group_leaves_can_be_removed_without_harming_another_pod(launch):
    pod, other = launch(), launch()
    os.killpg(pod.process.pid, signal.SIGKILL)
    pod.process.wait()
    assert all(Path(path).exists() for path in pod.report["files"])
    remove_leftovers(pod.config)
    assert not any(Path(path).exists() for path in pod.report["files"])
    assert len(other.leftovers()) == 4


def test_the_engine_gets_its_cores_and_none_of_the_variables_that_would_change_it(launch):
    pod = launch(PYTHONHASHSEED="1", VLLM_SERVER_DEV_MODE="1", VLLM_NO_USAGE_STATS="0")
    environment = pod.report["environment"]
    assert pod.report["cores"] == list(pod.config.cores)
    assert not {"PYTHONHASHSEED", "VLLM_SERVER_DEV_MODE"} & set(environment)
    assert environment["VLLM_NO_USAGE_STATS"] == "1"
    assert Path(environment["TMPDIR"]).stat().st_mode & 0o077 == 0


def test_a_bad_file_gets_a_plain_message(tmp_path):
    path = tmp_path / "pod.json"
    path.write_text('{"name": 1}')
    command = [sys.executable, "-m", "inference.launcher", path]
    ended = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ended.returncode == 1
    assert ended.stderr == f"Cannot use {path}: Expected `str`, got `int` - at `$.name`\n"
