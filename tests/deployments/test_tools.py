import platform
import shutil
from types import SimpleNamespace

import pytest

from deployments import actions, allocation
from deployments.errors import SetupError
from deployments.models import Pod, Role
from deployments.runtimes.local import machine, tools
from deployments.runtimes.local.runtime import LocalRuntime
from deployments.units import GIB


def install_engine(cache):
    return tools.engine_python(cache, None, "cpu", lambda *_: None)


def test_too_little_disk_is_said_before_anything_is_downloaded(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=GIB))
    with pytest.raises(SetupError, match=r"needs 8.0 GiB in .*1.0 GiB is free.*KEEPWARM_CACHE"):
        install_engine(tmp_path)


def test_an_unsupported_processor_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(SetupError, match=r"riscv64.*KEEPWARM_ENGINE_PYTHON"):
        install_engine(tmp_path)


def test_a_chosen_program_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(SetupError, match="KEEPWARM_REDIS_SERVER names"):
        tools.redis_server(tmp_path, tmp_path / "missing")


def test_memory_that_other_programs_hold_is_a_shortage(settings, monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 2 * GIB)
    runtime = LocalRuntime(settings.HOME)
    assert "Needs 3.0 GiB of RAM" in runtime.obstacle(Pod(role=Role.INFERENCE, memory=3 * GIB))
    assert runtime.obstacle(Pod(role=Role.INFERENCE, memory=GIB)) is None


def test_a_pod_waits_for_each_of_its_gpus_to_be_free(gpus, workspace, model, settings, monkeypatch):
    free = dict.fromkeys(gpus, 16 * GIB)
    monkeypatch.setattr(machine, "free_gpu_memory", free.get)
    monkeypatch.setattr(machine, "free_memory", lambda: 512 * GIB)
    monkeypatch.setattr(machine, "free_shared_memory", lambda: 512 * GIB)
    spec = {"name": "a", "model": model, "template": "single-machine-multi-gpu"}
    pod = allocation.add_pod(actions.deploy(workspace, spec), Role.INFERENCE)
    runtime = LocalRuntime(settings.HOME)
    assert runtime.obstacle(pod) is None
    free["GPU-1"] = 10 * GIB
    assert "of the memory of GPU-1, and other programs leave 10" in runtime.obstacle(pod)


def test_a_gpu_that_is_gone_has_no_memory_free():
    assert machine.free_gpu_memory("GPU-0") == 0
