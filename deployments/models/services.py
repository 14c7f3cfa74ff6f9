"""A service: what its owner wants, and what was last seen of it."""

import uuid
from functools import cached_property

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.text import Truncator

from deployments.fit.resources import Amount
from deployments.fit.sizing import Sizing, as_served, beside_pods
from deployments.models.places import Named, ResourceGroup, SecurityGroup, VSwitch, Workspace
from deployments.models.promises import Promised
from deployments.spec import ServiceSpec
from deployments.weights.facts import ModelFacts

# Every part has an address of its own, so all services use the same ports. These are ones that
# no common program holds on every address.
ENDPOINT_PORT, POD_PORT, PEER_PORT, ADMIN_PORT, REDIS_PORT = range(18080, 18085)
KEPT_EVENTS = 500
_LONGEST_EVENT = 2000
_LONGEST_HOST = 253  # on a cluster, an address is a name


class Status(models.TextChoices):
    CREATING = "Creating"
    WAITING = "Waiting"
    STARTING = "Starting"
    RUNNING = "Running"
    DEGRADED = "Degraded"
    SCALING = "Scaling"
    UPDATING = "Updating"
    STOPPING = "Stopping"
    STOPPED = "Stopped"
    FAILED = "Failed"
    DELETING = "Deleting"


class Intent(models.TextChoices):
    RUN = "run"
    STOP = "stop"
    DELETE = "delete"
    GIVE_UP = "give_up"  # it could not start, and stays down until someone acts


class Role(models.TextChoices):
    INFERENCE = "inference", "Inference service"
    ROUTER = "router", "Intelligent router"
    REDIS = "redis", "Redis instance"
    RESULTS = "results", "Result cache's Redis"
    EMBEDDER = "embedder", "Embedder"


class ServiceQuerySet(models.QuerySet["Service"]):
    def locked(self) -> ServiceQuerySet:
        # A plain FOR UPDATE also stops others from adding the service's events, and can deadlock.
        return self.select_for_update(no_key=True)


class Service(Named, Promised):
    uid = models.UUIDField(default=uuid.uuid4, unique=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="services")
    resource_group = models.ForeignKey(ResourceGroup, models.PROTECT, related_name="services")
    vswitch = models.ForeignKey(VSwitch, models.PROTECT, related_name="services")
    security_group = models.ForeignKey(SecurityGroup, models.PROTECT, related_name="services")
    created_at = models.DateTimeField(auto_now_add=True)

    spec_document = models.JSONField()
    model_document = models.JSONField()
    sizing_document = models.JSONField()
    embedder_document = models.JSONField(null=True)  # only while matching is semantic
    intent = models.CharField(max_length=10, choices=Intent, default=Intent.RUN)
    # Each action raises it, so that a reconciler pass that began earlier cannot undo its status.
    generation = models.PositiveIntegerField(default=1)
    restarts = models.PositiveIntegerField(default=0)
    revision = models.PositiveIntegerField(default=0)  # the number of its latest Revision
    # The branch, tag or commit that was asked for. The spec holds the commit that it came to.
    asked_revision = models.TextField(default="")

    address = models.CharField(max_length=_LONGEST_HOST)
    redis_address = models.CharField(max_length=_LONGEST_HOST)
    shard_addresses = models.JSONField(default=list)  # of the result cache's Redis
    public_port = models.PositiveIntegerField(null=True, unique=True)  # on this machine
    public_address = models.TextField(default="")  # the host and port that a cluster has given it

    status = models.CharField(max_length=10, choices=Status, default=Status.CREATING)
    reason = models.TextField(default="Accepted.")
    progress = models.FloatField(null=True)  # of the step that `reason` names, from 0 to 1
    stuck = models.BooleanField(default=False)  # waiting will not bring it to its spec
    snapshot_version = models.PositiveBigIntegerField(default=0)
    snapshot_digest = models.CharField(max_length=64, default="")
    check_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)

    objects = ServiceQuerySet.as_manager()

    class Meta(Named.Meta):
        unique_together = [("workspace", "name")]
        # Open lists ask every second how many services have each status.
        indexes = [models.Index(fields=["workspace", "status"])]

    @cached_property
    def spec(self) -> ServiceSpec:
        return ServiceSpec.model_validate(self.spec_document)

    @cached_property
    def model(self) -> ModelFacts:
        return ModelFacts.model_validate(self.model_document)

    @cached_property
    def sizing(self) -> Sizing:
        return Sizing.model_validate(self.sizing_document)

    @cached_property
    def embedder(self) -> ModelFacts | None:
        document = self.embedder_document
        return ModelFacts.model_validate(document) if document else None

    @property
    def has_context_cache(self) -> bool:
        """An embedding or classifying model has none, whatever its spec says."""
        return bool(self.sizing.context_cache)

    @property
    def beside_pods(self) -> Amount:
        return beside_pods(as_served(self.spec, self.model), self.embedder)

    @property
    def endpoint(self) -> str:
        if self.public_address and self.spec.network.public:
            return f"http://{self.public_address}/v1"
        if self.public_port:
            return f"http://{settings.KEEPWARM_PUBLIC_HOST}:{self.public_port}/v1"
        return f"http://{self.address}:{ENDPOINT_PORT}/v1"

    @property
    def secret(self) -> str:
        return self._derived("service")

    @property
    def redis_password(self) -> str:
        return self._derived("redis")

    @property
    def redis_url(self) -> str:
        return f"redis://:{self.redis_password}@{self.redis_address}:{REDIS_PORT}/0"

    @property
    def shard_password(self) -> str:
        return self._derived("results")

    def shard_url(self, address: str) -> str:
        return f"redis://:{self.shard_password}@{address}:{REDIS_PORT}/0"

    def _derived(self, purpose: str) -> str:
        # Derived from the home's key and never stored, so the database alone opens no service.
        return salted_hmac(f"keepwarm.{purpose}", self.uid.hex, algorithm="sha256").hexdigest()

    def note(self, message: str, warning: bool = False) -> None:
        self.events.create(message=Truncator(message).chars(_LONGEST_EVENT), warning=warning)
        self.events.filter(pk__in=self.events.values("pk")[KEPT_EVENTS:]).delete()


class Pod(Named):
    """One process of a service: an inference pod, a router replica, a Redis or the embedder."""

    name = models.SlugField(max_length=63)
    service = models.ForeignKey(Service, models.CASCADE, related_name="pods")
    role = models.CharField(max_length=10, choices=Role)
    generation = models.PositiveIntegerField()
    fingerprint = models.CharField(max_length=64)  # of the settings that it was started with
    model = models.TextField()  # as the spec named it then
    answers = models.CharField(max_length=64, default="")  # see configs.answers; as it was then
    address = models.CharField(max_length=_LONGEST_HOST)
    memory = models.PositiveBigIntegerField()
    shared_memory = models.PositiveBigIntegerField(default=0)
    cores = models.JSONField(default=list)
    gpus = models.JSONField(default=list)

    status = models.CharField(max_length=10, choices=Status, default=Status.STARTING)
    reason = models.TextField(default="")
    has_served = models.BooleanField(default=False)
    run = models.PositiveIntegerField(default=0)  # how often its process has been started
    ready_run = models.PositiveIntegerField(default=0)  # the last run that became ready
    silent_since = models.DateTimeField(null=True)
    retiring_since = models.DateTimeField(null=True)

    class Meta:
        ordering = ["role", "id"]
        unique_together = [("service", "name")]

    @property
    def url(self) -> str:
        return f"http://{self.address}:{ADMIN_PORT if self.role == Role.ROUTER else POD_PORT}"

    @property
    def restarts(self) -> int:
        return max(0, self.run - 1)

    @property
    def is_over(self) -> bool:
        """Its process is not coming back. The row stays so that its log can be read."""
        return self.status == Status.STOPPED or (
            self.status == Status.FAILED and not self.has_served
        )

    @property
    def amount(self) -> Amount:
        if self.is_over:
            return Amount()
        return Amount(self.memory, self.shared_memory, len(self.cores), len(self.gpus))


class Event(models.Model):
    service = models.ForeignKey(Service, models.CASCADE, related_name="events")
    at = models.DateTimeField(auto_now_add=True)
    warning = models.BooleanField(default=False)
    message = models.TextField()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.message
