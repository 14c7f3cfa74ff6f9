"""How a cluster runs Keepwarm's containers. Only site administrators set or see this."""

from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from deployments.models import Region
from deployments.runtimes.kubernetes.syntax import AbsolutePath, Image, ObjectName, Variable
from deployments.spec.addresses import read_range
from deployments.spec.fields import Count, Section, Size, Text, at_least
from deployments.units import GIB

_VERSION = version("keepwarm")

Ranges = Annotated[
    tuple[
        Annotated[Text, AfterValidator(lambda text: read_range(text, "Write one as 10.0.0.0/8."))],
        ...,
    ],
    Field(max_length=64),
]


class Mount(Section):
    path: AbsolutePath = Field(description="Where the container sees it.")
    host_path: AbsolutePath | None = None
    claim: ObjectName | None = None
    config_map: ObjectName | None = None
    secret: ObjectName | None = None
    read_only: bool = True

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.host_path, self.claim, self.config_map, self.secret))) != 1:
            raise ValueError(f"Give {self.path} one of host_path, claim, config_map and secret.")
        return self

    @property
    def source(self) -> dict[str, Any]:
        """A pod's volume, but for its name."""
        if self.host_path:
            return {"hostPath": {"path": self.host_path}}
        if self.claim:
            return {"persistentVolumeClaim": {"claimName": self.claim}}
        if self.config_map:
            return {"configMap": {"name": self.config_map}}
        return {"secret": {"secretName": self.secret}}


class Container(Section):
    image: Image
    program: Text = Field("python3", description="Its Python, or for Redis its redis-server.")
    env: dict[Variable, Annotated[str, Field(max_length=4096)]] = Field({}, max_length=64)
    mounts: tuple[Mount, ...] = Field((), max_length=32)


class RouterContainer(Container):
    image: Image = f"keepwarm:{_VERSION}"


class GpuContainer(Container):
    image: Image = f"keepwarm-inference:{_VERSION}"


class CpuContainer(Container):
    image: Image = f"keepwarm-inference-cpu:{_VERSION}"


class RedisContainer(Container):
    image: Image = "docker.io/library/redis:8"
    program: Text = "redis-server"


class ModelCache(Section):
    """Where downloaded models are kept. With neither a size nor a path, each pod has its own."""

    size: Annotated[Size, at_least(GIB)] | None = Field(None, description="Makes it a claim.")
    storage_class: ObjectName | None = Field(None, description="Left out, the cluster's default.")
    access_mode: Literal["ReadWriteMany", "ReadWriteOnce"] = "ReadWriteMany"
    host_path: AbsolutePath | None = Field(None, description="A folder on every node.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.host_path and self.size:
            raise ValueError("Give a size, for a claim, or a host_path, and not both.")
        if self.storage_class and not self.size:
            raise ValueError("A claim needs a size too, such as 200GiB.")
        return self


class ClusterSettings(Section):
    router: RouterContainer = RouterContainer()
    gpu: GpuContainer = Field(GpuContainer(), description="Inference pods that have GPUs.")
    cpu: CpuContainer = Field(CpuContainer(), description="Other inference pods, and embedders.")
    redis: RedisContainer = RedisContainer()
    pull_policy: Literal["IfNotPresent", "Always", "Never"] = "IfNotPresent"
    pull_secrets: tuple[ObjectName, ...] = Field((), max_length=16)
    run_as_user: Count = Field(10001, ge=1, lt=2**31, description="Also the group. Never root.")
    model_cache: ModelCache = ModelCache()
    model_roots: dict[AbsolutePath, AbsolutePath] = Field(
        {}, max_length=32, description="Folders of the console, and where pods see each."
    )
    public_service_type: Literal["LoadBalancer", "NodePort"] = "LoadBalancer"
    trusted_proxies: Ranges = Field((), description="Whose X-Forwarded-For routers believe.")
    pod_cidrs: Ranges = Field((), description="Left out, the ranges that the nodes name.")

    def path_in_pods(self, folder: str) -> str | None:
        """None if it lies under none of the model roots."""
        path = PurePosixPath(folder)
        if root := max(filter(path.is_relative_to, self.model_roots), key=len, default=None):
            return str(self.model_roots[root] / path.relative_to(root))
        return None


def settings_of(region: Region) -> ClusterSettings:
    return ClusterSettings.model_validate(region.cluster_settings)
