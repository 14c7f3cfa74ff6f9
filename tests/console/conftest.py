from tests.console.replicas import cached, routers  # noqa: F401
from tests.console.world import world  # noqa: F401
from tests.support.fake_cluster import fake_cluster  # noqa: F401
from tests.support.patience import patient_clients  # noqa: F401
