import os
import secrets
import subprocess
import sys
from pathlib import Path

from inference.config.pod import PodConfig
from inference.life import LIFE_VARIABLE, Life, remove_leftovers

READ = "from inference.life import Life; print(Life.current().config.secret)"


def test_a_pods_processes_can_read_its_secret_although_no_file_holds_it():
    sizes = {"port": 1, "max_model_len": 128, "device_cache_bytes": 1}
    texts = dict.fromkeys(
        ("name", "host", "model_path", "weights_id", "dtype"), secrets.token_hex()
    )
    config = PodConfig(secret="hush", served_names=("bot",), device="cpu", **sizes, **texts)
    life = Life.begin(config)
    try:
        environment = os.environ | {LIFE_VARIABLE: str(life.path)}
        assert subprocess.check_output([sys.executable, "-c", READ], env=environment) == b"hush\n"
        assert all(entry.is_symlink() for entry in Path(life.folder).iterdir())
    finally:
        remove_leftovers(config)
