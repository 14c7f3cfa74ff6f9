"""Tells one set of weights from another without reading them."""

from pathlib import Path


def weight_stamps(model_path: str) -> list[tuple[str, int, int]]:
    """Taken at each start, since a folder's files may be replaced between a pod's restarts."""
    stamps = []
    for link in sorted(Path(model_path).glob("*.safetensors")):
        file = link.resolve()
        # The hub's cache names a file by its content, which is the same on every machine.
        changed_at = 0 if file.parent.name == "blobs" else file.stat().st_mtime_ns
        stamps.append((file.name, file.stat().st_size, changed_at))
    return stamps
