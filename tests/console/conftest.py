from tests.console.replicas import cached, routers  # noqa: F401
