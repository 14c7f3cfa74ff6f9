import os
import subprocess
from pathlib import Path

import pytest

import inference


@pytest.mark.engine
def test_vllms_manager_stores_pins_and_evicts_through_the_conversation_policy():
    script = Path(__file__).with_name("drive_conversation_cache.py")
    quiet = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1"}
    ended = subprocess.run(
        [os.environ["KEEPWARM_ENGINE_PYTHON"], script],
        env={**os.environ, **quiet, "PYTHONPATH": str(Path(inference.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
