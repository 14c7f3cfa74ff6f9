import tracemalloc

import pytest

from deployments.runtimes.local.logs import Log, heading
from deployments.runtimes.logs import LogQuery, LogRun


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "output.log")


def write(log, text):
    with log.path.open("a") as file:
        file.write(text)


def run(log, name, output=""):
    log.close_run()
    write(log, f"{heading(name)}\n{output}")


def rotate(log):
    log.path.replace(f"{log.path}.1")


def lines(log, run=LogRun.CURRENT, **query):
    return log.read(LogQuery(run, **query)).lines


def test_with_one_run_it_is_the_first_and_there_is_no_previous(log):
    assert lines(log) == []
    run(log, "one", "Loading.\n")
    assert lines(log) == lines(log, LogRun.FIRST) == [heading("one"), "Loading."]
    assert lines(log, LogRun.PREVIOUS) == []
    assert not log.read(LogQuery()).has_restarted


def test_the_first_and_previous_runs_outlast_rotation(log):
    for name in ("one", "two", "three"):
        run(log, name, f"Cause {name}")  # a crash can end in mid-line
    run(log, "four")
    assert len(log.recent_runs()) == 4
    for _ in range(2):
        rotate(log)
        write(log, "Chatter.\n")
    assert lines(log, LogRun.FIRST) == [heading("one"), "Cause one"]
    assert lines(log, LogRun.PREVIOUS) == [heading("three"), "Cause three"]


def test_a_run_is_read_across_a_rotation_and_no_further_back(log):
    run(log, "one", "Old.\n")
    run(log, "two", "Before.\n")
    rotate(log)
    write(log, "After.\n")
    assert lines(log) == [heading("two"), "Before.", "After."]


def test_a_search_gives_the_last_lines_with_the_text_in_any_case(log):
    run(log, "one", "".join(f"\x1b[31mÉrror\x1b[0m [{n}]\r\nfine\n" for n in range(5)))
    found = log.read(LogQuery(search="érror [", lines=2))
    assert (found.lines, found.complete) == (["Érror [3]", "Érror [4]"], False)
    assert log.read(LogQuery(search="[0]")).complete


def test_reading_a_huge_log_takes_little_memory_and_says_what_it_left_out(log):
    run(log, "one", "A needle.\n")
    with log.path.open("r+b") as file:
        file.seek(1 << 30)
        file.write(b"\nThe last needle.\n")
    tracemalloc.start()
    try:
        end, found = log.read(LogQuery()), log.read(LogQuery(search="needle"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (found.lines, found.complete, end.complete) == (["The last needle."], False, False)
    assert sum(map(len, end.lines)) < 5000
    assert peak < 100 << 20
