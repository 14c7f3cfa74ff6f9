import os
import sys
from argparse import REMAINDER, ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from console.launch import parts

_PARTS = {"web": parts.web, "worker": parts.worker, "beat": parts.beat}


class Command(BaseCommand):
    help = "Runs one of the console's processes: any number of web and worker, and one beat."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("part", choices=_PARTS)
        parser.add_argument("args", nargs=REMAINDER, help="more options for Granian or Celery")

    def handle(self, *args: Any, **options: Any) -> None:
        os.execv(sys.executable, [sys.executable, "-u", "-m", *_PARTS[options["part"]](), *args])
