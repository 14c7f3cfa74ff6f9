import argparse
import logging
from pathlib import Path

import msgspec
import uvloop

from router.config import ReplicaConfig
from router.server import serve


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m router", description="Run a router replica.")
    parser.add_argument("replica", type=Path, help="the replica's JSON file")
    path = parser.parse_args().replica
    try:
        config = msgspec.json.decode(path.read_bytes(), type=ReplicaConfig)
    except (OSError, msgspec.DecodeError) as error:
        parser.error(f"cannot read {path}: {error}")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    uvloop.run(serve(config))


if __name__ == "__main__":
    main()
