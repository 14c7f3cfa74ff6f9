"""Where services run, and who may work there."""

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models

from deployments.fit.quota import TITLES, Use


class Named(models.Model):
    name = models.SlugField(max_length=40)

    class Meta:
        abstract = True
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Region(Named):
    LOCAL, KUBERNETES = "local", "kubernetes"

    name = models.SlugField(max_length=40, unique=True)
    title = models.CharField(max_length=80)
    runtime = models.CharField(
        max_length=20, choices=[(LOCAL, "This machine"), (KUBERNETES, "Kubernetes")]
    )
    # Empty for the cluster that the console runs in, which it calls with its pod's account.
    encrypted_kubeconfig = models.TextField(blank=True, default="")
    cluster_settings = models.JSONField(default=dict, blank=True)  # what differs from the defaults
    # The nodes' addresses and pod ranges, for a process that starts while the API is out of reach.
    last_seen_network = models.JSONField(default=dict, blank=True, editable=False)

    class Meta(Named.Meta):
        constraints = [
            # Two would each hand out the whole machine.
            models.UniqueConstraint(
                fields=["runtime"], condition=models.Q(runtime="local"), name="one_local_region"
            )
        ]

    @property
    def is_cluster(self) -> bool:
        return self.runtime == self.KUBERNETES


class WorkspaceQuerySet(models.QuerySet["Workspace"]):
    def visible_to(self, user: User) -> WorkspaceQuerySet:
        return self.all() if user.is_superuser else self.filter(memberships__user=user)


class Workspace(Named):
    name = models.SlugField(max_length=40, unique=True)
    region = models.ForeignKey(Region, models.PROTECT, related_name="workspaces")
    max_services = models.PositiveIntegerField(null=True)
    max_pods = models.PositiveIntegerField(null=True)
    max_memory = models.PositiveBigIntegerField(null=True)
    max_gpus = models.PositiveIntegerField(null=True)

    objects = WorkspaceQuerySet.as_manager()

    @property
    def limits(self) -> Use:
        quota = {resource: getattr(self, f"max_{resource}") for resource in TITLES}
        return {resource: limit for resource, limit in quota.items() if limit is not None}

    def grants(self, user: User, least: Membership.Role) -> bool:
        roles = Membership.Role.values
        enough = self.memberships.filter(user=user, role__in=roles[roles.index(least) :])
        return user.is_superuser or enough.exists()

    def is_writable_by(self, user: User) -> bool:
        return self.grants(user, Membership.Role.DEVELOPER)


class Membership(models.Model):
    class Role(models.TextChoices):
        VIEWER = "viewer"
        DEVELOPER = "developer"
        ADMIN = "admin"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        unique_together = [("workspace", "user")]

    def __str__(self) -> str:
        return f"{self.user} is {self.role} in {self.workspace}"


class ResourceGroup(Named):
    """Null stands for every core, and for the memory or GPUs that no group has set aside."""

    NVIDIA_GPU = "nvidia.com/gpu"

    region = models.ForeignKey(Region, models.PROTECT, related_name="resource_groups")
    cores = models.JSONField(null=True, blank=True)  # core numbers
    memory = models.PositiveBigIntegerField(null=True, blank=True)
    gpus = models.JSONField(null=True, blank=True)  # UUIDs. Empty, it uses no GPU.
    # On a cluster. The first two are as a pod's spec takes them.
    node_selector = models.JSONField(default=dict, blank=True)
    tolerations = models.JSONField(default=list, blank=True)
    gpu_resource = models.CharField(max_length=317, default=NVIDIA_GPU)
    gpu_memory = models.PositiveBigIntegerField(null=True, blank=True)  # else by the nodes' labels

    class Meta(Named.Meta):
        unique_together = [("region", "name")]


class Vpc(Named):
    region = models.ForeignKey(Region, models.PROTECT, related_name="vpcs")
    cidr = models.CharField(max_length=43, blank=True)  # on this machine
    namespace = models.CharField(max_length=63, blank=True, default="")  # on a cluster

    class Meta(Named.Meta):
        unique_together = [("region", "name")]
        verbose_name = "VPC"

    @property
    def extent(self) -> str:
        return self.cidr or f"namespace {self.namespace}"


class VSwitch(Named):
    vpc = models.ForeignKey(Vpc, models.PROTECT, related_name="vswitches")
    cidr = models.CharField(max_length=43, blank=True)  # on this machine
    zone = models.CharField(max_length=63, blank=True, default="")  # on a cluster; empty for any

    class Meta(Named.Meta):
        unique_together = [("vpc", "name")]
        verbose_name, verbose_name_plural = "vSwitch", "vSwitches"

    @property
    def extent(self) -> str:
        return self.cidr or (f"zone {self.zone}" if self.zone else "any zone")


class SecurityGroup(Named):
    MACHINE, VPC = "machine", "vpc"

    vpc = models.ForeignKey(Vpc, models.PROTECT, related_name="security_groups")
    sources = models.JSONField(default=list)  # CIDRs, MACHINE or VPC

    class Meta(Named.Meta):
        unique_together = [("vpc", "name")]
