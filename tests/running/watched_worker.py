"""A real worker, whose passes only write down when they begin and end.

Arguments: the file to write to, and the services over which a pass of this worker never ends.
"""

import os
import runpy
import sys
import threading
import time
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
django.setup()

from console.launch import parts  # noqa: E402
from deployments.models import Status  # noqa: E402
from deployments.reconciler import locked_pass  # noqa: E402
from deployments.reconciler.status import Verdict  # noqa: E402

_, journal, *endless = sys.argv


def note(service, what):
    with Path(journal).open("a") as file:
        file.write(f"{service.name} {os.getpid()} {what}\n")


def keep_running(service, runtime):
    note(service, "begins")
    if service.name in endless:
        threading.Event().wait()
    time.sleep(1.2)  # longer than from one sweep to the next
    note(service, "ends")
    return Verdict(Status.STARTING, "Due again at once.")


locked_pass.keep_running = keep_running
sys.argv = parts.worker()
runpy.run_module(sys.argv[0], run_name="__main__")
