import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db.utils import ConnectionHandler

from console.launch.pulse import waits_for_database
from tests.support.waiting import wait_for


@pytest.mark.django_db
def test_a_thread_that_waits_for_the_database_is_seen_for_as_long_as_it_does(tmp_path):
    file = tmp_path / "locked.sqlite3"
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": file, "OPTIONS": {"timeout": 60}}

    def write():
        connection = ConnectionHandler({"default": database})["default"]
        connection.cursor().execute("CREATE TABLE late (id)")
        connection.close()

    holder = sqlite3.connect(file)
    holder.execute("BEGIN EXCLUSIVE")
    with ThreadPoolExecutor() as beside:
        writing = beside.submit(write)
        wait_for(waits_for_database, 60)
        holder.close()
        writing.result()
    wait_for(lambda: not waits_for_database(), 60)
