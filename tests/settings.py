import atexit
import os
import shutil
import tempfile

from tests.support import postgres

# Before the settings are read, so that tests never open a real home, database or broker.
os.environ["KEEPWARM_HOME"] = tempfile.mkdtemp(prefix="keepwarm-test-home-")
atexit.register(shutil.rmtree, os.environ["KEEPWARM_HOME"], ignore_errors=True)
for name in ("CELERY_BROKER_URL", "KEEPWARM_PUBLIC_URL", "KEEPWARM_HOST", "KEEPWARM_SECRET_KEY"):
    os.environ.pop(name, None)
os.environ["DATABASE_URL"] = postgres.SERVER_URL

from console.settings import *  # noqa: E402, F403

del os.environ["DATABASE_URL"]  # programs that tests start get a database of their own
if postgres.SERVER_URL:
    DATABASES["default"]["TEST"] = {"NAME": postgres.new_name()}  # noqa: F405

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
