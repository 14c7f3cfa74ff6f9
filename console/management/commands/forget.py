from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import transaction

from console.launch.schema import require_known_schema
from deployments import audit
from deployments.locks import lock
from deployments.models import Intent, Service
from deployments.runtimes.kubernetes.kinds import removal_command


class Command(BaseCommand):
    help = "Ends the deletion of a service whose cluster is gone for good."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("service")

    def handle(self, *args: Any, **options: Any) -> str:
        require_known_schema()
        workspace, name = options["workspace"], options["service"]
        if not (service := Service.objects.filter(workspace__name=workspace, name=name).first()):
            raise CommandError(f"Workspace {workspace} has no service {name}.")
        if service.intent != Intent.DELETE or not service.workspace.region.is_cluster:
            raise CommandError("Only a cluster's service that is being deleted can be forgotten.")
        removal = removal_command(service.vswitch.vpc.namespace, service.uid)
        advice = f"If the cluster comes back: {removal}"
        with lock(service.pk, wait=True), transaction.atomic():
            audit.record("service.forget", name, advice, service.workspace)
            service.delete()
        return f"{name} is forgotten. {advice}"
