"""Everything that administrators manage."""

from collections.abc import Callable, Collection
from functools import partial

from django.template.defaultfilters import pluralize

from console.administration import clusters, scopes
from console.administration.inputs import Input
from console.administration.resource import Resource
from console.administration.users import Users
from deployments.administration.kind import Values
from deployments.administration.networks import SecurityGroups, Vpcs, VSwitches
from deployments.administration.presets import Catalogue, Templates
from deployments.administration.regions import Regions
from deployments.administration.resource_groups import ResourceGroups, read_cores, write_cores
from deployments.administration.workspaces import Members, Workspaces
from deployments.fit.quota import TITLES, QuotaLine
from deployments.ledger import whole_of
from deployments.models import Membership, Region
from deployments.spec import PARSER_CHOICES, flatten
from deployments.units import parse_size, show_size


def _quota(resource: str, workspace: Values) -> QuotaLine:
    limit = workspace[f"max_{resource}"]
    limit = parse_size(limit) if isinstance(limit, str) else limit
    return QuotaLine(resource, workspace["use"][resource], limit)


def _free(resource: str, show: Callable[[int], str], group: Values) -> str:
    free, total = (show(group[part][resource]) for part in ("free", "total"))
    sharing = "its own" if group[resource] else "shared"
    return f"{free} of {total}, {sharing}" if group["total"][resource] else "None"


def _cores(numbers: Collection[int]) -> str:
    return f"{len(numbers)} (number{pluralize(len(numbers))} {write_cores(numbers)})"


def _of_capacity(show: Callable[[Values], object], region: Values) -> object:
    capacity = region["capacity"]
    return "" if capacity["trouble"] and not capacity["nodes"] else show(capacity)


def _nodes(region: Values) -> object:
    nodes = region["capacity"]["nodes"]
    return "Unreachable" if region["capacity"]["trouble"] else 1 if nodes is None else nodes


def _all_cores(capacity: Values) -> object:
    return _cores(capacity["cores"]) if capacity["nodes"] is None else len(capacity["cores"])


def _gpus(region: Region) -> dict[str, str]:
    gpus = sorted(whole_of(region).gpus, key=lambda gpu: gpu.uuid)
    return {gpu.uuid: f"{gpu.name}, {show_size(gpu.memory)} ({gpu.uuid})" for gpu in gpus}


def _parser(name: str, label: str) -> Input:
    choices = {"": "Automatic"} | {parser: parser for parser in PARSER_CHOICES[name]}
    return Input(name, label, "choice", choices=lambda _: choices)


def _origin(row: Values) -> str:
    return "Built in" if row["built_in"] else "Yours"


WORKSPACES = Resource(
    kind=Workspaces,
    slug="workspaces",
    key="workspace",
    title="Workspaces",
    about="A team's services, with its members and its quota.",
    icon="folder",
    columns={"Region": lambda row: row["region"]}
    | {title: partial(_quota, resource) for resource, title in TITLES.items()},
    links={"Members": "workspace-settings"},
    inputs=(
        Input("name", "Name", example="team-a"),
        Input(
            "region",
            "Region",
            "choice",
            choices=lambda _: dict(Region.objects.values_list("name", "title")),
        ),
        *(
            Input(f"max_{r}", f"{title}, at most", example="No limit")
            for r, title in TITLES.items()
        ),
    ),
    deleting="Its members, secrets and figures go with it.",
)
MEMBERS = Resource(
    kind=Members,
    slug="members",
    scope=scopes.MEMBERS,
    own_page="workspace-settings",
    title="Members",
    about="Who may work in this workspace. Administrators always may.",
    icon="users",
    columns={"Role": lambda row: row["role"].capitalize()},
    inputs=(
        Input("name", "User name"),
        Input("role", "Role", "choice", choices=lambda _: dict(Membership.Role.choices)),
    ),
    deleting="They keep their account.",
)
USERS = Resource(
    kind=Users,
    slug="users",
    scope=scopes.ADMINISTRATORS,
    title="Users",
    about="Who may sign in. To work on services, they must also be members of a workspace.",
    icon="users",
    columns={
        "Role": lambda row: "Administrator" if row["administrator"] else "User",
        "Status": lambda row: "Active" if row["active"] else "Deactivated",
    },
    inputs=(
        Input("name", "User name"),
        Input("password", "Password", "password"),
        Input("administrator", "Administrator", "checkbox"),
        Input("active", "Active", "checkbox"),
    ),
    deleting="Their API tokens and memberships go too. Deactivating keeps them.",
)
REGIONS = Resource(
    kind=Regions,
    slug="regions",
    key="region",
    title="Regions",
    about="Where services run: this machine, and Kubernetes clusters.",
    icon="world",
    columns={
        "Title": lambda row: row["title"],
        "Nodes": _nodes,
        "Cores": partial(_of_capacity, _all_cores),
        "RAM": partial(_of_capacity, lambda capacity: show_size(capacity["memory"])),
        "GPUs": partial(_of_capacity, lambda capacity: len(capacity["gpus"]) or "None"),
    },
    links={
        "Check": "administration-regions-check",
        "Resource groups": "administration-resource-groups",
        "VPCs": "administration-vpcs",
    },
    offers=lambda row, link: link != "Check" or row["runtime"] == Region.KUBERNETES,
    inputs=(
        Input("name", "Name", example="local"),
        Input("title", "Title", example="This machine"),
        Input("runtime", "Runtime", "choice", choices=lambda _: {Region.LOCAL: "This machine"}),
    ),
    deleting="Its resource groups and VPCs go with it.",
    on_cluster=clusters.REGIONS,
)
RESOURCE_GROUPS = Resource(
    kind=ResourceGroups,
    slug="resource-groups",
    scope=scopes.REGION,
    title="Resource groups",
    about="The cores, memory and GPUs that pods may be given.",
    icon="cpu",
    columns={
        "Cores": lambda row: _cores(read_cores(row["cores"])) if row["cores"] else "All",
        "Free RAM": partial(_free, "memory", show_size),
        "Free GPUs": partial(_free, "gpus", str),
    },
    inputs=(
        Input("name", "Name", example="batch"),
        Input("memory", "Memory", example="Shared"),
        Input("cores", "Cores", example="All"),
        Input("gpus", "GPUs", "several", choices=_gpus),
        Input("cpu_only", "CPU only", "checkbox"),
    ),
    deleting="What it has set aside becomes shared.",
    on_cluster=clusters.RESOURCE_GROUPS,
)
VPCS = Resource(
    kind=Vpcs,
    slug="vpcs",
    key="vpc",
    scope=scopes.REGION,
    title="VPCs",
    about="Address ranges for services, each with its vSwitches and security groups.",
    icon="network",
    columns={"Range": lambda row: row["cidr"]},
    links={
        "vSwitches": "administration-vswitches",
        "Security groups": "administration-security-groups",
    },
    inputs=(Input("name", "Name", example="lab"), Input("cidr", "Range", example="127.40.0.0/22")),
    on_cluster=clusters.VPCS,
)
VSWITCHES = Resource(
    kind=VSwitches,
    slug="vswitches",
    scope=scopes.VPC,
    title="vSwitches",
    about="Subnets of the VPC. Each endpoint, pod, router and Redis takes an address from one.",
    icon="route",
    columns={"Range": lambda row: row["cidr"]},
    inputs=(Input("name", "Name", example="default"), Input("cidr", "Range")),
    on_cluster=clusters.VSWITCHES,
)
SECURITY_GROUPS = Resource(
    kind=SecurityGroups,
    slug="security-groups",
    scope=scopes.VPC,
    title="Security groups",
    about="Which addresses may call a service. A change reaches running routers at once.",
    icon="lock",
    columns={"Admits": lambda row: ", ".join(row["sources"]) or "No one"},
    inputs=(
        Input("name", "Name", example="office"),
        Input("sources", "Sources", "lines", "One a line"),
    ),
)
CATALOGUE = Resource(
    kind=Catalogue,
    slug="catalogue",
    title="Model catalogue",
    about="The models that the wizard offers, and that a spec may give by name.",
    icon="message-chatbot",
    columns={
        "Model": lambda row: row["model"],
        "Family": lambda row: row["family"],
        "Origin": _origin,
    },
    inputs=(
        Input("model", "Model", example="Qwen/Qwen2.5-3B-Instruct"),
        Input("name", "Name"),
        Input("family", "Family", example="Your models"),
        Input("summary", "Summary"),
        _parser("tool_call_parser", "Tool-call parser"),
        _parser("reasoning_parser", "Reasoning parser"),
    ),
    deleting="Services that run this model are not affected.",
)
TEMPLATES = Resource(
    kind=Templates,
    slug="templates",
    title="Templates",
    about="Named values that fill in what a spec leaves out.",
    icon="stack-2",
    columns={
        "Summary": lambda row: row["summary"] or "",
        "Sets": lambda row: "" if row["built_in"] else ", ".join(flatten(row["spec"])),
        "Origin": _origin,
    },
    inputs=(
        Input("name", "Name", example="long-context"),
        Input("summary", "Summary"),
        Input("spec", "Values, in YAML", "yaml", "replicas: 2\nengine:\n  max_model_len: 32768"),
    ),
    deleting="Services that were deployed from it are not affected.",
)
RESOURCES = (
    *(WORKSPACES, MEMBERS, USERS, REGIONS, RESOURCE_GROUPS),
    *(VPCS, VSWITCHES, SECURITY_GROUPS, CATALOGUE, TEMPLATES),
)
