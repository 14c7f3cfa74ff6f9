"""A service's objects in its namespace. Whatever is not the service's own is never written."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import httpx2
from lightkube import ApiError, Client
from lightkube.config import client_adapter
from lightkube.resources import core_v1
from lightkube.types import CascadeType, PatchType

from deployments.models import Service
from deployments.runtimes.interface import RegionTrouble
from deployments.runtimes.kubernetes import drift
from deployments.runtimes.kubernetes.connection import CLUSTER_ERRORS, client_of, trouble_in
from deployments.runtimes.kubernetes.kinds import KINDS
from deployments.runtimes.kubernetes.names import POD_LABEL, Manifest, object_name, selector

_MOST_LOG_BYTES = 32 << 20


class Objects:
    """Every method raises RegionTrouble."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._namespace = service.vswitch.vpc.namespace

    def all(self, kind: str) -> dict[str, Manifest]:
        found = self._list(KINDS[kind], labels=selector(self._service))
        return {live["metadata"]["name"]: live for live in found if self._is_ours(live)}

    def instances(self, name: str | None = None) -> list[Manifest]:
        """Kubernetes' pods: all of the service's, or those of one Deployment."""
        labels = selector(self._service) | ({POD_LABEL: name} if name else {})
        return self._list(core_v1.Pod, labels=labels)

    def warnings(self, instance: Manifest) -> list[Manifest]:
        fields = {"involvedObject.uid": instance["metadata"]["uid"], "type": "Warning"}
        return self._list(core_v1.Event, fields=fields)

    def get(self, kind: str, name: str) -> Manifest | None:
        with self._calling(unless=(404,)) as client:
            return _plain(client.get(KINDS[kind], name, namespace=self._namespace))
        return None

    def ensure(self, manifest: Manifest, live: Manifest | None = None) -> Manifest:
        """Writes only if the object is missing or differs. Give it as `live` if it is at hand."""
        kind, name = manifest["kind"], manifest["metadata"]["name"]
        live = live or self.get(kind, name)
        if live and not self._is_ours(live):
            raise RegionTrouble(
                f"Namespace {self._namespace} has a {kind} named {name} that Keepwarm did not "
                "make, and leaves alone. Delete it, or deploy the service anew."
            )
        if live and "deletionTimestamp" in live["metadata"]:
            raise RegionTrouble(f"{kind} {name} is being deleted, and will then be made again.")
        if live and drift.is_in_step(live, manifest):
            return live
        with self._calling() as client:
            patch = functools.partial(client.patch, KINDS[kind], name, namespace=self._namespace)
            if live and (undoing := drift.undoing(live, manifest)):
                patch(undoing, patch_type=PatchType.JSON)
            return _plain(patch(drift.stamped(manifest), patch_type=PatchType.APPLY, force=True))

    def delete(self, kind: str, name: str) -> None:
        live = self.get(kind, name)
        if live and self._is_ours(live) and "deletionTimestamp" not in live["metadata"]:
            with self._calling(unless=(404,)) as client:
                cascade = CascadeType.BACKGROUND
                client.delete(KINDS[kind], name, namespace=self._namespace, cascade=cascade)

    def output(self, instance: Manifest, container: str, lines: int, **options: bool) -> bytes:
        """Empty if the container has not run, or its node cannot say."""
        path = f"api/v1/namespaces/{self._namespace}/pods/{instance['metadata']['name']}/log"
        asked = {"container": container, "tailLines": lines, "limitBytes": _MOST_LOG_BYTES}
        with self._calling() as client:
            reply = _http_of(client).get(path, params=asked | options)  # type: ignore[arg-type]
            if reply.status_code in (401, 403):
                raise ApiError(reply.request, reply)
            return reply.content if reply.is_success else b""

    def _is_ours(self, live: Manifest) -> bool:
        """Someone's copy has our labels under another name, and ours may have lost its labels."""
        metadata = live["metadata"]
        is_labelled = selector(self._service).items() <= metadata.get("labels", {}).items()
        is_named = metadata["name"].endswith(object_name(self._service, ""))
        return is_named and (is_labelled or drift.was_applied_by_us(live))

    def _list(self, resource: Any, **selectors: Any) -> list[Manifest]:
        with self._calling() as client:
            return list(map(_plain, client.list(resource, namespace=self._namespace, **selectors)))

    @contextlib.contextmanager
    def _calling(self, unless: tuple[int, ...] = ()) -> Iterator[Client]:
        try:
            yield client_of(self._service.workspace.region)
        except CLUSTER_ERRORS as error:
            status = error.response.status_code if isinstance(error, ApiError) else 0
            if status not in unless:
                raise RegionTrouble(trouble_in(error), is_refusal=status > 401) from error


def _plain(model: Any) -> Manifest:
    return dict(model.to_dict())


@functools.lru_cache(maxsize=64)
def _http_of(client: Client) -> httpx2.Client:
    """lightkube's own call for logs cannot ask for a previous run."""
    return client_adapter.Client(client.config, client_adapter.ConnectionParams(trust_env=False))
