"""Keepwarm's launcher with another command line. Arguments: POD.json, then the engine's."""

import sys
from pathlib import Path

import msgspec

from inference.config.pod import PodConfig
from inference.launcher import run

if __name__ == "__main__":
    config = msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=PodConfig)
    sys.exit(run(config, [sys.executable, *sys.argv[2:]]))
