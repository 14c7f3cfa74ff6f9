"""The program itself, ended by signals."""

import contextlib
import os
import pty
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from tests.console.batch.files import INPUT, OUTPUT, echoes, write
from tests.support.install import PROGRAM
from tests.support.waiting import wait_for

QUESTIONS = [str(number) for number in range(10)]


@contextlib.contextmanager
def started(stderr):
    with subprocess.Popen(
        [PROGRAM, "batch", INPUT, "--concurrency", "2"],
        env=os.environ | {"KEEPWARM_HOME": "home"},
        stderr=stderr,
        # A test run in the background inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_was_ended_goes_on_and_repeats_nothing_finished(batch, endpoint, ending):
    write(QUESTIONS)
    endpoint.answer = lambda question: endpoint.hang() if int(question) >= 6 else None
    with started(subprocess.PIPE) as process:
        # A worker asks for its next only once its last result is saved.
        wait_for(lambda: len(endpoint.asked) == 8, seconds=60)
        assert "Another batch is writing" in batch()[1]
        process.send_signal(ending)
        said = process.communicate(timeout=60)[1].decode()
    assert not OUTPUT.exists()
    if ending == signal.SIGINT:
        assert (process.returncode, "Traceback" in said) == (130, False)
        assert "6 of 10 results are saved" in said

    endpoint.asked.clear()
    endpoint.answer = lambda question: None
    status, said = batch()
    assert (status, "Resuming with the 6 results" in said) == (0, True)
    assert (sorted(endpoint.asked), echoes()) == (QUESTIONS[6:], QUESTIONS)
    assert set(Path().iterdir()) == {INPUT, OUTPUT}


def test_a_terminal_gets_a_bar(endpoint):
    write(QUESTIONS)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    shown = b""
    with started(terminal) as process, os.fdopen(screen, "rb", buffering=0) as reading:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how a terminal's end is told
            while more := reading.read(4096):
                shown += more
        assert process.wait(60) == 0
    assert b"100%|" in shown
    assert b"| 10/10 [" in shown
