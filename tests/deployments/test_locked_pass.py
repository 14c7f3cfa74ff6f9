"""Workers as threads, each with its own connection. tests/running has them as processes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from deployments import actions, tasks
from deployments.locks import lock
from deployments.models import Service, Status
from deployments.reconciler import locked_pass
from deployments.reconciler.status import Verdict

pytestmark = pytest.mark.django_db(transaction=True)
on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="PostgreSQL's own")


def elsewhere(work, *arguments):
    def in_a_connection_of_its_own():
        try:
            return work(*arguments)
        finally:
            connection.close()

    threads = ThreadPoolExecutor(1)
    try:
        return threads.submit(in_a_connection_of_its_own)
    finally:
        threads.shutdown(wait=False)


def is_free(number):
    with lock(number) as taken:
        return taken


@pytest.fixture
def passes(monkeypatch):
    """The name of the service, for each pass that has begun."""
    begun = []

    def keep_running(service, runtime):
        begun.append(service.name)
        return Verdict(Status.RUNNING, "Seen.")

    monkeypatch.setattr(locked_pass, "keep_running", keep_running)
    return begun


@contextmanager
def held_up_pass(service, monkeypatch):
    begun, may_end, plain = threading.Event(), threading.Event(), locked_pass.keep_running

    def first_is_slow(*arguments):
        verdict = plain(*arguments)
        if not begun.is_set():
            begun.set()
            may_end.wait(100)
        return verdict

    monkeypatch.setattr(locked_pass, "keep_running", first_is_slow)
    slow = elsewhere(locked_pass.reconcile_under_lock, service.pk)
    try:
        assert begun.wait(60)
        yield
    finally:
        may_end.set()
        slow.result(60)


def test_a_pass_keeps_others_from_its_service_whatever_their_clocks_say(
    service, model, passes, monkeypatch
):
    other = actions.deploy(service.workspace, {"name": "other", "model": model})
    with held_up_pass(service, monkeypatch):
        tomorrow = timezone.now() + timedelta(days=1)
        monkeypatch.setattr(timezone, "now", lambda: tomorrow)
        tasks.reconcile(service.pk)
        tasks.reconcile(other.pk)
        assert passes == ["bot", "other"]
    locked_pass.reconcile_under_lock(service.pk)
    assert passes == ["bot", "other", "bot"]


def test_an_action_during_a_pass_is_not_lost(service, passes, monkeypatch):
    with held_up_pass(service, monkeypatch):
        actions.restart(service)
        tasks.reconcile(service.pk)
    assert Service.objects.get().status == Status.UPDATING
    tasks.reconcile(service.pk)
    assert Service.objects.get().status == Status.RUNNING


def test_a_service_that_was_queued_twice_gets_one_pass(service, passes, monkeypatch):
    monkeypatch.setattr(locked_pass, "_STEADY_INTERVAL", timedelta(hours=1))
    tasks.reconcile(service.pk)
    tasks.reconcile(service.pk)
    assert passes == ["bot"]


def test_a_sweep_makes_the_first_pass_itself_and_queues_the_others(
    service, model, passes, monkeypatch
):
    other, queued = actions.deploy(service.workspace, {"name": "other", "model": model}), []
    monkeypatch.setattr(tasks.reconcile, "delay", queued.append)
    tasks.sweep()
    assert (passes, queued) == (["bot"], [other.pk])


def test_a_sweep_is_sent_when_a_service_is_due_and_else_only_for_the_watchdog(service):
    is_due, hour = tasks.SweepSchedule().is_due, timedelta(hours=1)
    long_ago, too_soon = timezone.now() - hour, timezone.now() + hour
    assert is_due(too_soon) == (True, 1)
    Service.objects.update(check_at=too_soon)
    assert is_due(too_soon) == (False, 1)
    assert is_due(long_ago) == (True, 1)


def test_a_lock_is_let_go_after_an_error():
    with pytest.raises(KeyError), lock(7):
        assert not elsewhere(is_free, 7).result(60)
        raise KeyError
    assert elsewhere(is_free, 7).result(60)


@on_postgresql
def test_a_pass_that_has_lost_its_connection_writes_nothing_more(service, monkeypatch):
    def keep_running(service, runtime):
        connection.close()  # as Django does when a transaction finds the connection broken
        service.note("Still acting.")

    monkeypatch.setattr(locked_pass, "keep_running", keep_running)
    with pytest.raises(OperationalError, match="The lock ended"):
        locked_pass.reconcile_under_lock(service.pk)
    assert Service.objects.get().reason == service.reason
    assert not service.events.filter(message="Still acting.").exists()


@on_postgresql
def test_a_locked_service_can_still_be_given_an_event(service):
    with transaction.atomic():
        Service.objects.locked().get()
        elsewhere(service.note, "From a pass.").result(60)
    assert service.events.first().message == "From a pass."
