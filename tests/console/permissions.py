"""Who may do what: for each route by its name, the least that each of its methods needs."""

ANYONE, SIGNED_IN, VIEWER, DEVELOPER, ADMIN, ADMINISTRATOR = range(6)


def _each(names, **least):
    return dict.fromkeys(names.split(), least)


def _resource(name, read, write):
    return {
        f"api-administration-{name}-list": {"GET": read, "POST": write},
        f"api-administration-{name}-detail": {"GET": read, "PATCH": write, "DELETE": write},
        f"administration-{name}-new": {"GET": write, "POST": write},
        f"administration-{name}-edit": {"GET": write, "POST": write},
        f"administration-{name}-delete": {"POST": write},
    } | ({} if name == "members" else {f"administration-{name}": {"GET": write}})


LEAST = {
    # Accounts
    "health": {"GET": ANYONE},
    "sign-in": {"GET": ANYONE, "POST": ANYONE},
    **_each("home api-docs api-schema api-overall-prometheus", GET=SIGNED_IN),
    **_each("password tokens api-token-list", GET=SIGNED_IN, POST=SIGNED_IN),
    **_each("sign-out revoke-token api-account-password", POST=SIGNED_IN),
    "api-token-detail": {"DELETE": SIGNED_IN},
    **_each("workspace-audit api-workspace-audit-list", GET=ADMIN),
    "workspace-secrets": {"GET": ADMIN, "POST": ADMIN},
    "remove-hub-token": {"POST": ADMIN},
    "api-secrets-hub-token": {"GET": ADMIN, "PUT": ADMIN, "DELETE": ADMIN},
    **_each("audit api-audit-list", GET=ADMINISTRATOR),
    # Places
    **_each("region workspace-settings", GET=VIEWER),
    "administration": {"GET": ADMINISTRATOR},
    **_each("administration-regions-check api-region-check", GET=ADMINISTRATOR),
    **_resource("members", VIEWER, ADMIN),
    **_resource("users", ADMINISTRATOR, ADMINISTRATOR),
    **{
        route: methods
        for name in (
            *("workspaces", "regions", "resource-groups", "vpcs", "vswitches", "security-groups"),
            *("catalogue", "templates"),
        )
        for route, methods in _resource(name, VIEWER, ADMINISTRATOR).items()
    },
    **{  # an outsider's lists are empty
        f"api-administration-{name}-list": {"GET": SIGNED_IN, "POST": ADMINISTRATOR}
        for name in ("workspaces", "regions", "catalogue", "templates")
    },
    # Services
    **_each("scenarios begin edit deployed services service service-state rolling", GET=VIEWER),
    **_each("pods logs events settings export revision", GET=VIEWER),
    **_each("api-service-export api-service-log api-service-log-lines api-event-list", GET=VIEWER),
    **_each("api-revision-list api-revision-detail", GET=VIEWER),
    **_each("wizard import keys api-service-list api-key-list", GET=VIEWER, POST=DEVELOPER),
    "api-service-detail": {"GET": VIEWER, "PATCH": DEVELOPER, "DELETE": DEVELOPER},
    **_each("act rollback revoke-key api-import-list api-revision-rollback", POST=DEVELOPER),
    **_each("api-service-stop api-service-start api-service-restart", POST=DEVELOPER),
    "api-service-clone": {"POST": DEVELOPER},
    "api-key-detail": {"DELETE": DEVELOPER},
    # Figures and caches
    **_each("overall-dashboard api-overall-dashboard", GET=ADMINISTRATOR),
    **_each("dashboard monitoring misses results api-workspace-figures-dashboard", GET=VIEWER),
    **_each("api-figures-dashboard api-figures-misses api-figures-metrics", GET=VIEWER),
    **_each("api-figures-prometheus api-results-entries", GET=VIEWER),
    "api-results-semantic-hits": {"GET": DEVELOPER},  # they show prompts
    **_each("invalidate api-results-invalidate", POST=DEVELOPER),
    # Prompts
    "playground": {"GET": VIEWER},
    "api-prompts-playground": {"POST": DEVELOPER},
    "inspector": {"GET": VIEWER, "POST": VIEWER},
    "api-prompts-inspect": {"POST": VIEWER},
}
