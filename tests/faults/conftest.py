"""Which faults a run tries, and the table at its end."""

from collections import Counter

import pytest

from tests.faults.traffic import Ending

_TRIALS, _FIGURES = [], []


def pytest_addoption(parser):
    parser.addoption("--faults", action="store_true", help="try every fault, not the quick few")
    parser.addoption("--quick", action="store_true", help="only the faults that CI tries")
    parser.addoption("--engine", action="store_true", help="kill and freeze a pod of real vLLM")
    parser.addoption("--soak", metavar="DURATION", help="watch memory and handles, say for 30m")


def pytest_configure(config):
    for marker in ("quick: a fault that bin/test --all tries", "soak: bin/faults --soak"):
        config.addinivalue_line("markers", marker)


def pytest_collection_modifyitems(config, items):
    ours = [item for item in items if item.path.parent.name == "faults"]
    left_out = [item for item in ours if not _is_wanted(config, item.get_closest_marker)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def _is_wanted(config, marker):
    if config.getoption("--soak"):
        return marker("soak")
    if config.getoption("--engine"):
        return marker("engine")
    if config.getoption("--faults") and not config.getoption("--quick"):
        return not (marker("soak") or marker("engine"))
    return config.getoption("--all") and marker("quick")


@pytest.fixture(scope="session")
def trials():
    return _TRIALS


@pytest.fixture
def figures():
    return _FIGURES


def pytest_terminal_summary(terminalreporter):
    if not _TRIALS:
        return
    terminalreporter.section("faults")
    line = "{:<44}{:>10}{:>9}{:>7}{:>8}{:>8}{:>8}{:>9}  {}".format
    counts = ("Right", "Cached", "Resent", "Failed", "Changes")
    head = line("Fault", "Running in", "Slowest", *counts, "How they failed")
    for text in (head, *(line(*_row(trial)) for trial in _TRIALS), "", *_FIGURES):
        terminalreporter.line(text.rstrip())


def _row(trial):
    endings = Counter(outcome.ending for outcome in trial.outcomes)
    return (
        trial.fault,
        "never" if trial.recovery is None else f"{trial.recovery:.0f} s",
        f"{max((outcome.seconds for outcome in trial.outcomes), default=0):.1f} s",
        endings.pop(Ending.RIGHT, 0),
        sum(outcome.cached for outcome in trial.outcomes),
        sum(outcome.resent for outcome in trial.outcomes),
        endings.total(),
        trial.changes,
        ", ".join(f"{count} {ending}" for ending, count in endings.items()),
    )
