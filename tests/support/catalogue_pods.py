"""Real pods of hub models, downloaded, sized and configured as the console would."""

from dataclasses import replace

import msgspec

from benchmarks.pods import own_address
from deployments import configs
from deployments.fit.check import check_fit
from deployments.fit.resources import Room
from deployments.models import Pod, Service
from deployments.runtimes.local import machine
from deployments.spec import parse_spec
from deployments.weights import hub


def catalogue_pod(name, model, redis_url, core, **settings):
    spec = parse_spec({"name": name, "model": model} | settings)
    capacity = replace(machine.capacity(), gpus=())
    facts = hub.describe_hub_model(spec.model, None)
    fit = check_fit(spec, facts, Room(capacity))
    assert not fit.problem
    service = Service(
        name=name,
        spec_document=spec.document(),
        model_document=facts.model_dump(),
        sizing_document=fit.sizing.model_dump(),
    )
    cores = [capacity.cores[core % len(capacity.cores)]]
    pod = Pod(service=service, name=name, model=spec.model, address=own_address()[0], cores=cores)
    config = configs.pod_config(pod, str(hub.download(facts, lambda *_: None)))
    cache = config.context_cache
    cache = cache and msgspec.structs.replace(cache, redis_url=redis_url)
    return msgspec.structs.replace(config, context_cache=cache)
