from tests.console.replicas import cached, routers  # noqa: F401
from tests.console.world import world  # noqa: F401
