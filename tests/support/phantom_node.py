"""A large node with GPUs, which the fit check is shown and no cluster has."""

from collections import Counter

from deployments.runtimes.kubernetes import survey

PHANTOM_LABELS = {"keepwarm.io/test": "phantom"}


def see_phantom_node(monkeypatch):
    labels = {"nvidia.com/gpu.memory": "81920", "topology.kubernetes.io/zone": "north"}
    allocatable = Counter({"cpu": 256_000, "memory": 2 << 40, "pods": 1000, "nvidia.com/gpu": 8})
    seen = survey.Survey((survey.Host("phantom", PHANTOM_LABELS | labels, allocatable),))
    monkeypatch.setattr(survey._Surveyor, "survey", lambda _: seen)
