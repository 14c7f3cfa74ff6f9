"""`pytest -p tests.support.database_only` leaves out the tests that touch no database."""

import pytest


def _touches_a_database(item):
    fixtures = {"db", "transactional_db"}.intersection(item.fixturenames)
    is_whole_install = item.path.parent.name == "running" or "on_postgresql" in item.name
    return fixtures or item.get_closest_marker("django_db") or is_whole_install


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _touches_a_database(item)])
    items[:] = filter(_touches_a_database, items)
