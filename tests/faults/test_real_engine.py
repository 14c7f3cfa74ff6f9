"""What the stand-in cannot show: vLLM's several processes, and their shared memory."""

import os
import signal

import pytest

from benchmarks.pods import SMALL_MODEL
from tests.faults import census
from tests.faults.rig import NAME, RECOVERY_SECONDS, SPEC, Rig
from tests.faults.traffic import Ending, Repetitions
from tests.support.install import Install

pytestmark = [pytest.mark.engine, pytest.mark.timeout(3 * RECOVERY_SECONDS)]

SIZES = {
    "engine": {"max_model_len": 2048, "device_cache": "200MiB"},
    "context_cache": {"capacity": "256MiB"},
}


@pytest.fixture(scope="module")
def rig(tmp_path_factory, trials):
    engine = os.environ["KEEPWARM_ENGINE_PYTHON"]
    with Install(tmp_path_factory.mktemp("faults"), KEEPWARM_ENGINE_PYTHON=engine) as install:
        service = install.up().deploy(NAME, model=SMALL_MODEL, **SPEC | SIZES)
        rig = Rig(install, service, trials, Repetitions(), per_second=0.4)
        shared_memory = census.SharedMemory(install)
        assert shared_memory.seen
        yield rig
        assert install.interrupt() == 0
        assert install.processes() + shared_memory.orphans() == []


@pytest.mark.parametrize(
    ("fault", "pod", "title", "number"),
    [
        ("vLLM pod killed", "bot-1", "", signal.SIGKILL),
        ("vLLM pod frozen", "bot-2", "", signal.SIGSTOP),
        ("vLLM's engine core killed", "bot-2", "EngineCore", signal.SIGKILL),
        ("vLLM's engine core frozen", "bot-1", "EngineCore", signal.SIGSTOP),
    ],
)
def test_a_real_pod_fails_only_its_begun_streams_and_leaves_nothing(rig, fault, pod, title, number):
    with rig.trial(fault, [Ending.ERROR_EVENT]) as trial:
        victims = [p for p in rig.processes(pod) if title in " ".join(p.cmdline())]
        finish = rig.traffic.long_streams_from(pod)
        trial.restart_clock()
        rig.harm(victims, number)
        assert trial.note(*finish()) == {Ending.ERROR_EVENT}
    *_, last_exit = (event for event in rig.service.events() if " exited. " in event)
    assert last_exit.startswith(f"{pod} exited. ")
    assert "killed" in last_exit
