from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from console.access import user_of
from console.models import ApiToken


@require_http_methods(["GET", "POST"])
def listing(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    token = ApiToken.issue(user) if request.method == "POST" else None
    context = {"section": "tokens", "token": token, "tokens": user.api_tokens.all()}
    return render(request, "tokens.html", context)


@require_POST
def revoke(request: HttpRequest, token_id: int) -> HttpResponse:
    get_object_or_404(user_of(request).api_tokens, pk=token_id).delete()
    return redirect("tokens")
