"""What holds for every page."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRefresh

from deployments import audit
from router.proxies import Ranges, caller_of

View = Callable[[HttpRequest], HttpResponse]


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    def handle_no_permission(self, request: Any, view_func: Any) -> Any:
        if request.htmx:  # or the sign-in page would be swapped into a fragment
            return HttpResponseClientRefresh()
        return super().handle_no_permission(request, view_func)


class NoNulMiddleware(MiddlewareMixin):
    """No one can type a NUL, and PostgreSQL cannot hold one. The API's parsers check its bodies."""

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        is_api = getattr(view, "csrf_exempt", False)
        forms = (request.GET,) if is_api else (request.GET, request.POST)
        sent = (text for form in forms for name, texts in form.lists() for text in (name, *texts))
        if any("\0" in text for text in (request.path, *sent)):
            return JsonResponse({"detail": "The request holds a NUL character."}, status=400)
        return None


def real_address(get_response: View) -> View:
    """For the sign-in throttle and the audit log."""
    proxies = Ranges(settings.KEEPWARM_TRUSTED_PROXIES)

    def middleware(request: HttpRequest) -> HttpResponse:
        forwarded_for = request.META.get("HTTP_X_FORWARDED_FOR")
        if forwarded_for and (
            caller := caller_of(request.META["REMOTE_ADDR"], forwarded_for, proxies)
        ):
            request.META["REMOTE_ADDR"] = str(caller)
        return get_response(request)

    return middleware


def audit_actor(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        # No user name has a space in it.
        with audit.acting(lambda: request.user.get_username() or "not signed in"):
            return get_response(request)

    return middleware


def never_cache(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        # Pages show live state and, once, keys. Back must not bring an old copy.
        add_never_cache_headers(response)
        return response

    return middleware
