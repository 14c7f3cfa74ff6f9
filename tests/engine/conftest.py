import pytest

from tests.support.patience import patient_clients  # noqa: F401
from tests.support.pods import running_pair


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    """Two real pods and their Redis. Tests bring prompts of their own, and leave all three up."""
    with running_pair(tmp_path_factory.mktemp("pair")) as started:
        yield started
