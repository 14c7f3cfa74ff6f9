"""Import, revisions and rollback: the calls that replace a whole spec, and have a dry run."""

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.access import find_workspace
from console.api.calls import service_of
from console.api.serializers import OutcomeSerializer, RevisionSerializer
from deployments import actions, previews, proposals
from deployments.errors import Refused
from deployments.models import Revision
from deployments.spec import ServiceSpec

_DRY_RUN = OpenApiParameter("dry_run", bool, description="Only say what would happen.")
_SWITCH = {"true": True, "1": True, "false": False, "0": False}


@extend_schema(tags=["services"])
class Import(viewsets.ViewSet):
    @extend_schema(
        summary="Create a service, or replace its whole spec",
        parameters=[_DRY_RUN],
        request=ServiceSpec,
        responses={200: OutcomeSerializer, 201: OutcomeSerializer},
    )
    def create(self, request: Request, workspace: str) -> Response:
        place = find_workspace(request, workspace)
        return _answer(request, proposals.of_file(place, request.data))


@extend_schema(tags=["services"])
@extend_schema_view(
    list=extend_schema(summary="List revisions, the latest first"),
    retrieve=extend_schema(summary="Show a revision"),
)
class Revisions(viewsets.ReadOnlyModelViewSet[Revision]):
    serializer_class = RevisionSerializer
    queryset = Revision.objects.none()
    lookup_field = "number"
    lookup_value_converter = "int"

    def get_queryset(self) -> QuerySet[Revision]:
        return service_of(self).revisions.all()

    @extend_schema(
        summary="Return to this revision's spec and model commit",
        parameters=[_DRY_RUN],
        request=None,
        responses=OutcomeSerializer,
    )
    @action(detail=True, methods=["post"])
    def rollback(self, request: Request, **_: str) -> Response:
        revision = self.get_object()
        return _answer(request, proposals.of_revision(revision.service, revision))


def _answer(request: Request, proposal: proposals.Proposal) -> Response:
    dry_run, preview = _is_dry_run(request), previews.preview(proposal)
    service = proposal.service if dry_run else actions.carry_out(proposal)
    shown = OutcomeSerializer({"dry_run": dry_run, "preview": preview, "service": service})
    is_created = not (dry_run or proposal.service)
    return Response(shown.data, status.HTTP_201_CREATED if is_created else status.HTTP_200_OK)


def _is_dry_run(request: Request) -> bool:
    """Strict, since a dry run that is misspelt would be a real one."""
    query = request.query_params
    answers = {_SWITCH.get(text.lower()) for text in query.getlist("dry_run")}
    if query.keys() - {"dry_run"} or None in answers or len(answers) > 1:
        raise Refused.field("dry_run", "The only query here is ?dry_run=true or ?dry_run=false.")
    return True in answers
