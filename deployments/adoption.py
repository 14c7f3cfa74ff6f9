"""Gives a service a plan's spec, sizes, places and addresses, without saving it."""

from deployments import allocation
from deployments.models import Role, Service
from deployments.planning import Plan
from deployments.runtimes.kubernetes.names import address_of
from deployments.spec import ServiceSpec


def adopt(service: Service, plan: Plan) -> None:
    plan.require_fit()
    fit, spec = plan.fit, plan.fit.spec
    service.spec_document = spec.document()
    service.model_document = fit.model.model_dump()
    service.sizing_document = fit.sizing.model_dump()
    service.embedder_document = fit.embedder.model_dump() if fit.embedder else None
    service.promise(spec.replicas, fit.reserved)
    service.resource_group = plan.resource_group
    service.vswitch, service.security_group = plan.vswitch, plan.security_group
    if plan.resource_group.region.is_cluster:
        _name_addresses(service, spec)
    else:
        _take_addresses(service, plan)


def _name_addresses(service: Service, spec: ServiceSpec) -> None:
    name, shards = service.name, range(1, _shards(spec) + 1)
    service.address = address_of(service, name)
    service.redis_address = address_of(service, f"{name}-{Role.REDIS}")
    service.shard_addresses = [address_of(service, f"{name}-{Role.RESULTS}-{n}") for n in shards]


def _take_addresses(service: Service, plan: Plan) -> None:
    spec = plan.fit.spec
    if not service.pk:
        parts = spec.replicas + spec.router.replicas + _shards(spec) + bool(plan.fit.embedder)
        addresses = allocation.free_addresses(plan.vswitch, 2 + parts)
        service.address, service.redis_address = addresses[:2]
    if not spec.network.public:
        service.public_port = None
    elif not service.public_port:
        service.public_port = allocation.free_public_port()
    if len(service.shard_addresses) != (shards := _shards(spec)):
        own = service.address, service.redis_address  # which a new service has yet to store
        service.shard_addresses = allocation.free_addresses(plan.vswitch, shards, besides=own)


def _shards(spec: ServiceSpec) -> int:
    return spec.result_cache.shards if spec.result_cache.enabled else 0
