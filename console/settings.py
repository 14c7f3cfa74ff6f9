"""Django's settings. docs/operating.md lists the environment variables behind them."""

import socket
from datetime import timedelta
from pathlib import Path

from django.utils.csp import CSP

from console import environment
from deployments.runtimes.local import machine

ROOT = Path(__file__).resolve().parent.parent

HOME = environment.home()
KEEPWARM_CACHE = environment.cache()
KEEPWARM_HOST = environment.text("KEEPWARM_HOST", "127.0.0.1")
KEEPWARM_PORT = environment.port("KEEPWARM_PORT", 8000)
KEEPWARM_MODEL_ROOTS = environment.paths("KEEPWARM_MODEL_ROOTS") or [HOME.path / "models"]
KEEPWARM_TRUSTED_PROXIES = environment.ranges("KEEPWARM_TRUSTED_PROXIES")
KEEPWARM_ENGINE_PYTHON = environment.path("KEEPWARM_ENGINE_PYTHON")
KEEPWARM_REDIS_SERVER = environment.path("KEEPWARM_REDIS_SERVER")

_public = environment.url("KEEPWARM_PUBLIC_URL")
_own_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(KEEPWARM_HOST, KEEPWARM_HOST)
_own_host = f"[{_own_host}]" if ":" in _own_host else _own_host
KEEPWARM_LOCAL_URL = f"http://{_own_host}:{KEEPWARM_PORT}"
KEEPWARM_URL = f"{_public.scheme}://{_public.netloc}" if _public else KEEPWARM_LOCAL_URL
KEEPWARM_PUBLIC_HOST = _public.hostname if _public else socket.gethostname()

SECRET_KEY = HOME.secret_key
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", _own_host, str(KEEPWARM_PUBLIC_HOST)]
ALLOWED_HOSTS += machine.addresses()
ALLOWED_HOSTS += environment.text("KEEPWARM_ALLOWED_HOSTS").replace(",", " ").split()
CSRF_TRUSTED_ORIGINS = [KEEPWARM_URL]
_has_tls = KEEPWARM_URL.startswith("https:")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _has_tls
SECURE_HSTS_SECONDS = 365 * 86400 if _has_tls else 0
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _has_tls else None
SECURE_SSL_HOST = _public.netloc if _public else None
SECURE_REDIRECT_EXEMPT = ["^api/"]  # commands on this machine call it past the proxy
SECURE_CSP = {
    "default-src": [CSP.SELF],  # not 'none', since Firefox judges the icon sprite by it
    "img-src": [CSP.SELF, "data:"],
    "form-action": [CSP.SELF],
    **{f"{kind}-src": [CSP.NONE] for kind in ("object", "frame", "worker")},
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}
# Cookies ignore the port, so two homes on one host would sign each other out.
SESSION_COOKIE_NAME = f"keepwarm-session-{HOME.password('cookie')[:8]}"
CSRF_COOKIE_NAME = f"keepwarm-csrf-{HOME.password('cookie')[:8]}"
KEEPWARM_BROWSER_COOKIE = f"keepwarm-browser-{HOME.password('cookie')[:8]}"

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator", "OPTIONS": options}
    for name, options in {
        "MinimumLength": {"min_length": 10},
        "CommonPassword": {},
        "NumericPassword": {},
        "UserAttributeSimilarity": {},
    }.items()
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "console.throttle.counted_name"
AXES_FAILURE_LIMIT = "console.throttle.failure_limit"
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True  # the audit log has sign-ins
AXES_SENSITIVE_PARAMETERS = ["username", "current_password", "new_password", "password_again"]
SILENCED_SYSTEM_CHECKS = [
    "axes.W002",  # its middleware would only replace the answers of the sign-in page and the API
    *("security.W005", "security.W021"),  # HSTS for other hosts is for the domain's owner to set
]

INSTALLED_APPS = [
    "console",
    "deployments",
    "axes",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "console.middleware.real_address",
    "console.tls.assume_tls",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "console.middleware.SignInRequiredMiddleware",
    "console.middleware.NoNulMiddleware",
    "console.middleware.audit_actor",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "console.middleware.never_cache",
]
ROOT_URLCONF = "console.urls"
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
TIME_ZONE = "UTC"
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ROOT / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["console.templatetags.display", "django.templatetags.static"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ROOT / "static"]

DATABASES = {"default": environment.database(HOME)}

CELERY_BROKER_URL = environment.broker_url(HOME)
# A change is stored before the broker hears of it, so a frozen one must not hold up the reply.
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "max_retries": 0,
    "socket_connect_timeout": 1,
    "socket_timeout": 3,
}
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"  # the default one keeps a pickle on disk
CELERY_BEAT_SCHEDULE = {
    "sweep": {"task": "deployments.tasks.sweep", "schedule": 1.0},
    "tidy": {"task": "deployments.tasks.tidy", "schedule": 3600.0},
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "console.api.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": [
        "console.api.parsers.JsonParser",
        "console.api.parsers.YamlParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
    "PAGE_SIZE": 100,
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "console.api.negotiation.Negotiation",
    "DEFAULT_METADATA_CLASS": None,  # it would answer OPTIONS without asking for a role
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "console.api.errors.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Keepwarm",
    "DESCRIPTION": "Deploy and run language models. Get a token with `keepwarm token`.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "COMPONENT_SPLIT_REQUEST": True,
    # Sessions are for the console's own pages.
    "AUTHENTICATION_WHITELIST": ["console.api.authentication.TokenAuthentication"],
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "console.api.schema.complete",
    ],
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "axes": {"level": "ERROR"}},
}
