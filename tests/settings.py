import atexit
import os
import shutil
import tempfile

# Before the settings are read, so that tests never open a real home, database or broker.
os.environ["KEEPWARM_HOME"] = tempfile.mkdtemp(prefix="keepwarm-test-home-")
atexit.register(shutil.rmtree, os.environ["KEEPWARM_HOME"], ignore_errors=True)
for name in ("DATABASE_URL", "CELERY_BROKER_URL", "KEEPWARM_PUBLIC_URL", "KEEPWARM_HOST"):
    os.environ.pop(name, None)

from console.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
