from deployments.models.audit import AuditEntry
from deployments.models.credentials import EndpointKey, HubToken
from deployments.models.history import Mark, Reading, Series
from deployments.models.places import (
    Membership,
    Region,
    ResourceGroup,
    SecurityGroup,
    Vpc,
    VSwitch,
    Workspace,
)
from deployments.models.presets import CatalogueEntry, Template
from deployments.models.results import (
    Invalidation,
    ResultGeneration,
)
from deployments.models.revisions import Revision
from deployments.models.services import (
    Event,
    Intent,
    Pod,
    Role,
    Service,
    Status,
)
from deployments.models.workloads import Workload

__all__ = [
    "AuditEntry",
    "CatalogueEntry",
    "EndpointKey",
    "Event",
    "HubToken",
    "Intent",
    "Invalidation",
    "Mark",
    "Membership",
    "Pod",
    "Reading",
    "Region",
    "ResourceGroup",
    "ResultGeneration",
    "Revision",
    "Role",
    "SecurityGroup",
    "Series",
    "Service",
    "Status",
    "Template",
    "VSwitch",
    "Vpc",
    "Workload",
    "Workspace",
]
