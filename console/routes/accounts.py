from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path
from rest_framework.routers import SimpleRouter

from console.api import views
from console.pages import services, tokens
from console.routes import SERVICE

pages = [
    path("sign-in/", LoginView.as_view(template_name="sign_in.html"), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("tokens/", tokens.listing, name="tokens"),
    path("tokens/<int:token_id>/revoke/", tokens.revoke, name="revoke-token"),
    path(f"{SERVICE}/keys/", services.key_list, name="keys"),
    path(f"{SERVICE}/keys/<int:key_id>/revoke/", services.revoke_key, name="revoke-key"),
]
api = SimpleRouter(use_regex_path=False)
api.register(f"{SERVICE}/keys", views.Keys, "api-key")
