"""A service's spec as a download, for page and API alike."""

from django.http import HttpResponse

from deployments import spec_files
from deployments.models import Service


def exported(service: Service, file_format: str) -> HttpResponse:
    return HttpResponse(
        spec_files.export(service.spec, file_format),
        content_type=spec_files.MEDIA_TYPES[file_format],
        headers={"Content-Disposition": f'attachment; filename="{service.name}.{file_format}"'},
    )
