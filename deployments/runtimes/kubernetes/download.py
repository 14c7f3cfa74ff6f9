"""An inference pod's first container: `python -m deployments.runtimes.kubernetes.download FILE`.

It runs without Django. The console shows its last step as the service's progress.
"""

import sys
from pathlib import Path

from deployments.errors import SetupError
from deployments.runtimes.fetching import fetch
from deployments.runtimes.retries import with_retries
from deployments.weights.facts import ModelFacts


def main() -> None:
    model = ModelFacts.model_validate_json(Path(sys.argv[1]).read_bytes())
    told = None

    def tell(step: str, progress: float | None = None) -> None:
        nonlocal told
        percent = None if progress is None else int(100 * progress)
        if percent is None or percent != told:
            print(f"{step}…", flush=True)
        told = percent

    try:
        with_retries(lambda: fetch(model, tell), tell)
    except (SetupError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
