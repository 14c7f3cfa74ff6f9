from deployments.models.places import (
    Membership,
    Region,
    ResourceGroup,
    SecurityGroup,
    Vpc,
    VSwitch,
    Workspace,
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
    "Membership",
    "Pod",
    "Region",
    "ResourceGroup",
    "Role",
    "SecurityGroup",
    "Service",
    "Status",
    "Usage",
    "VSwitch",
    "Vpc",
    "Workspace",
]
