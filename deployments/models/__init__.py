from deployments.models.places import (
    Membership,
    Region,
    ResourceGroup,
    SecurityGroup,
    Vpc,
    VSwitch,
    Workspace,
)
from deployments.models.results import (
    Invalidation,
    LookupTimes,
    ResultGeneration,
    ResultReading,
    ResultUsage,
)
from deployments.models.services import (
    EndpointKey,
    Event,
    Intent,
    Pod,
    Role,
    Service,
    Status,
    Usage,
)

__all__ = [
    "EndpointKey",
    "Event",
    "Intent",
    "Invalidation",
    "LookupTimes",
    "Membership",
    "Pod",
    "Region",
    "ResourceGroup",
    "ResultGeneration",
    "ResultReading",
    "ResultUsage",
    "Role",
    "SecurityGroup",
    "Service",
    "Status",
    "Usage",
    "VSwitch",
    "Vpc",
    "Workspace",
]
