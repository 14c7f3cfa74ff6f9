"""Loaded by the worker, which then shows the watchdog that tasks still reach it."""

from pathlib import Path

from celery.signals import task_prerun

from console.launch.watchdog import PULSE_FILE


@task_prerun.connect
def _beat(**_: object) -> None:
    Path(PULSE_FILE).touch()
