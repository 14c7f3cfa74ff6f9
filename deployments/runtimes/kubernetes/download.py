"""An inference pod's first container: `python -m deployments.runtimes.kubernetes.download FILE`.

It runs without Django. The console shows its last step as the service's progress.
"""

import sys
from pathlib import Path

from deployments.errors import SetupError
from deployments.runtimes.retries import with_retries
from deployments.units import show_size
from deployments.weights.facts import ModelFacts
from deployments.weights.hub import download


def _tell(step: str) -> None:
    print(f"{step}…", flush=True)


def main() -> None:
    model = ModelFacts.model_validate_json(Path(sys.argv[1]).read_bytes())
    told = -1

    def report(done: int, total: int) -> None:
        nonlocal told
        if (percent := 100 * done // total) != told:
            told = percent
            _tell(f"Downloading {model.id}: {show_size(done)} of {show_size(total)}")

    _tell(f"Fetching {model.id}")
    try:
        with_retries(lambda: download(model, report), _tell)
    except (SetupError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
