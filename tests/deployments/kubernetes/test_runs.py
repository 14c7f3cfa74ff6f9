"""Which log is kept of a run that has ended, while its node goes on to the next."""

import pytest

from deployments import allocation
from deployments.models import Role, Workload
from deployments.runtimes.kubernetes import launches
from deployments.runtimes.kubernetes.objects import Objects
from deployments.runtimes.kubernetes.runs import Runs
from deployments.runtimes.logs import LogQuery, LogRun

CRASHED = {"name": "main", "state": {"terminated": {"exitCode": 1}}, "restartCount": 0}
INSTANCE = {
    "metadata": {"uid": "1", "creationTimestamp": "2027-01-01T00:00:00Z"},
    "status": {"containerStatuses": [CRASHED]},
}


@pytest.mark.parametrize(
    ("before", "present"), [(b"", b"No room"), (b"No room", b"Loading")], ids=["ended", "replaced"]
)
def test_the_first_runs_log_is_kept_even_if_its_status_is_behind(
    service, monkeypatch, before, present
):
    monkeypatch.setattr(Objects, "output", lambda *_, previous: before if previous else present)
    launches.record(allocation.add_pod(service, Role.INFERENCE), [])
    runs = Runs(Workload.objects.get())

    assert runs.follow({}, [INSTANCE]).run == 2
    assert runs.read(LogQuery(LogRun.FIRST)).lines == ["No room"]
