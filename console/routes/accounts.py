from django.contrib.auth.views import LogoutView
from django.urls import path
from rest_framework.routers import SimpleRouter

from console.api.audit import AuditLog, WorkspaceAuditLog
from console.api.credentials import Account, Keys, Secrets, Tokens
from console.pages import account, audit, credentials
from console.routes import SERVICE, WORKSPACE

pages = [
    path("sign-in/", account.SignIn.as_view(), name="sign-in"),
    path("sign-out/", LogoutView.as_view(http_method_names=["post"]), name="sign-out"),
    path("password/", account.password, name="password"),
    path("tokens/", credentials.token_list, name="tokens"),
    path("tokens/<int:token_id>/revoke/", credentials.revoke_token, name="revoke-token"),
    path("audit/", audit.listing, name="audit"),
    path(f"{WORKSPACE}/audit/", audit.listing, name="workspace-audit"),
    path(f"{WORKSPACE}/secrets/", credentials.secrets, name="workspace-secrets"),
    path(f"{WORKSPACE}/secrets/remove/", credentials.remove_hub_token, name="remove-hub-token"),
    path(f"{SERVICE}/keys/", credentials.key_list, name="keys"),
    path(f"{SERVICE}/keys/<int:key_id>/revoke/", credentials.revoke_key, name="revoke-key"),
]
api = SimpleRouter(use_regex_path=False)
api.register("account", Account, "api-account")
api.register("tokens", Tokens, "api-token")
api.register("audit", AuditLog, "api-audit")
api.register(f"{WORKSPACE}/audit", WorkspaceAuditLog, "api-workspace-audit")
api.register(f"{WORKSPACE}/secrets", Secrets, "api-secrets")
api.register(f"{SERVICE}/keys", Keys, "api-key")
