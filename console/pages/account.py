"""Signing in, and changing one's password."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from console import passwords, throttle
from deployments import audit
from deployments.errors import Refused


class SignInForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        assert self.request
        typed = self.cleaned_data
        if not self.errors:
            self.user_cache = throttle.check_password(
                self.request, typed["username"], typed["password"]
            )
        if not self.user_cache:
            raise ValidationError("That user name and password do not match.")
        return typed


class SignIn(LoginView):
    template_name = "sign_in.html"
    form_class = SignInForm
    http_method_names = ["get", "head", "post"]

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().post(request, *args, **kwargs)
        except throttle.LockedOut as lockout:
            form = SignInForm(initial={"username": request.POST["username"]})
            context = self.get_context_data(form=form, lockout=lockout)
            headers = {"Retry-After": lockout.seconds}
            return self.render_to_response(context, status=429, headers=headers)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_valid(form)
        username = form.get_user().get_username()
        audit.record("sign_in.succeed", username, throttle.origin(self.request))
        throttle.remember_browser(self.request, response, username)
        return response


@require_http_methods(["GET", "POST"])
def password(request: HttpRequest) -> HttpResponse:
    errors = {}
    if request.method == "POST":
        current, new, again = (
            request.POST.get(name, "")
            for name in ("current_password", "new_password", "password_again")
        )
        try:
            if new != again:
                raise Refused.field("password_again", "This differs from the new password.")
            passwords.change_own_password(request, current, new)
            messages.success(request, "Your password is changed. Other browsers are signed out.")
            return redirect("password")
        except Refused as refusal:
            errors = refusal.errors
        except throttle.LockedOut as lockout:
            errors = {"current_password": [str(lockout)]}
    return render(request, "password.html", {"section": "password", "errors": errors})
