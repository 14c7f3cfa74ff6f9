"""The console behind a proxy that ends TLS."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from console.middleware import View


def assume_tls(get_response: View) -> View:
    """Behind a proxy that does not say how it was called, a redirect to https would never end."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if settings.SECURE_SSL_REDIRECT and not request.path.startswith("/api/"):
            request.META.setdefault("HTTP_X_FORWARDED_PROTO", "https")
        return get_response(request)

    return middleware
