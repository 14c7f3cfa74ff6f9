"""Opens, with the home's key, what an install keeps encrypted."""

import json

from deployments.home import Home
from deployments.runtimes.local.program import Program


def config_of(install, pod):
    """What the inference pod, embedder or router of that name was given."""
    (folder,) = install.home.glob(f"services/*/{pod}")
    return json.loads(Program(folder).input())


def snapshot_of(install, pod):
    """That of the service which has a pod of that name."""
    (folder,) = (found.parent for found in install.home.glob(f"services/*/{pod}"))
    cipher = Home.open(install.home).cipher(f"snapshot {folder.name}")
    return json.loads(cipher.decrypt((folder / "snapshot.sealed").read_bytes()))
