import email.utils
import itertools
import json
import threading
import time
from pathlib import Path

import pytest

from tests.console.batch.files import INPUT, KEY, OUTPUT, echoes, error, results, write
from tests.support.waiting import free_port

RULES = "Rules that every request begins with. " * 20
SHUFFLED = [f"{RULES}{name * 500} Question {n}" for n in range(3) for name in "abcd"]


def test_requests_go_grouped_and_results_come_in_the_files_order(batch, endpoint):
    write(SHUFFLED)
    assert batch("--concurrency", "1")[0] == 0
    documents = [question[len(RULES)] for question in endpoint.asked]
    assert [len(list(run)) for _, run in itertools.groupby(documents)] == [3, 3, 3, 3]
    assert echoes() == SHUFFLED
    assert set(Path().iterdir()) == {INPUT, OUTPUT}


def test_the_files_order_can_be_kept(batch, endpoint):
    write(SHUFFLED)
    batch("--concurrency", "1", "--keep-order")
    assert endpoint.asked == SHUFFLED


@pytest.mark.parametrize("ending", ["/v1", "/v1/", ""])
def test_a_body_is_sent_as_written_and_its_result_has_openais_form(batch, endpoint, ending):
    body = '{"z": 1.50, "messages": [{"role": "user", "content": "Hi"}]}'
    head = '"custom_id": "a", "method": "POST", "url": "/v1/chat/completions"'
    INPUT.write_text(f'{{{head}, "body": {body}}}')
    batch("--url", endpoint.url.removesuffix("/v1") + ending)
    assert endpoint.calls == [("/v1/chat/completions", f"Bearer {KEY}", body.encode())]
    (result,) = results()
    assert result.pop("id").startswith("batch_req_")
    answer = {"id": "chatcmpl-1", "echo": "Hi"}
    response = {"status_code": 200, "request_id": "chatcmpl-1", "body": answer}
    assert result == {"custom_id": "a", "response": response, "error": None}


def test_as_many_are_under_way_as_was_asked_and_no_more(batch, endpoint):
    together, under_way, seen = threading.Barrier(3), set(), []

    def answer(question):
        under_way.add(question)
        together.wait(30)
        seen.append(len(under_way))
        under_way.remove(question)

    endpoint.answer = answer
    write(SHUFFLED)
    assert batch("--concurrency", "3", "--retries", "0")[0] == 0
    assert max(seen) == 3


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured_and_uses_up_no_retry(batch, endpoint, as_date):
    due = []

    def answer(question):
        if due:
            return None
        due.append(int(time.time()) + 2 if as_date else time.time() + 1)
        told = email.utils.formatdate(due[0], usegmt=True) if as_date else "1"
        return error(429, headers={"Retry-After": told})

    endpoint.answer = answer
    write(["Hi"])
    assert (batch("--retries", "0")[0], echoes()) == (0, ["Hi"])
    assert endpoint.times[1] > due[0] - 0.05


def test_failures_keep_their_place_and_a_second_run_sends_only_those(batch, endpoint):
    def answer(question):
        if question == "dropped":
            raise ConnectionAbortedError
        if question == "shaky" and endpoint.asked.count(question) < 3:
            return 502, {}, "<html>Bad gateway</html>"
        return {"long": error(400, "Too long."), "crash": error(500)}.get(question)

    endpoint.answer = answer
    write(["fine", "long", "shaky", "crash", "dropped"])
    status, said = batch("--retries", "2")
    assert (status, "Line 2: 400 Too long." in said, "2 of 5 answered" in said) == (1, True, True)
    *answered, dropped = results()
    assert [each["response"]["status_code"] for each in answered] == [200, 400, 200, 500]
    assert (dropped["response"], dropped["error"]["code"]) == (None, "connection_error")
    assert [endpoint.asked.count(each) for each in ("long", "crash", "dropped")] == [1, 3, 3]

    OUTPUT.unlink()
    endpoint.asked.clear()
    endpoint.answer = lambda question: None
    INPUT.write_text(INPUT.read_text().replace("dropped", "mended"))
    status, said = batch()
    assert (status, "The input has changed since the last run" in said) == (0, True)
    assert sorted(endpoint.asked) == ["crash", "long", "mended"]
    assert echoes() == ["fine", "long", "shaky", "crash", "mended"]


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (error(401), "Check the key"),
        (error(404, "Ask for bot."), "Ask for bot."),
        ((302, {"Location": "/sign-in/"}, ""), "Check the URL"),
        ((200, {}, "<html>"), "does not answer in JSON"),
        (error(503, "No pod is ready."), "stays unavailable: 503 No pod is ready."),
    ],
)
def test_a_fault_that_all_would_meet_stops_the_run_and_loses_nothing(
    batch, endpoint, reply, advice
):
    endpoint.answer = lambda question: None if question == "1" else reply
    write("123")
    status, said = batch("--concurrency", "1", "--retries", "1")
    assert (status, advice in said, "1 of 3 results are saved" in said) == (2, True, True)
    assert (OUTPUT.exists(), "3" in endpoint.asked, KEY in said) == (False, False, False)
    endpoint.answer = lambda question: None
    assert (batch()[0], echoes(), endpoint.asked.count("1")) == (0, list("123"), 1)


def test_results_from_another_endpoint_are_mixed_in_only_if_the_service_has_moved(batch, endpoint):
    endpoint.answer = lambda question: None if question == "1" else error(401)
    write("12")
    batch("--concurrency", "1")
    endpoint.answer = lambda question: None
    elsewhere = "--url", endpoint.url.replace("127.0.0.1", "localhost")
    status, said = batch(*elsewhere)
    assert (status, f"has results from {endpoint.url}," in said) == (2, True)
    assert not OUTPUT.exists()
    assert batch(*elsewhere, "--moved")[0] == 0
    assert (echoes(), endpoint.asked.count("1")) == (list("12"), 1)


def test_an_endpoint_that_is_not_there_is_told_at_once_and_leaves_no_file(batch):
    write(["Hi"])
    status, said = batch("--url", f"http://127.0.0.1:{free_port()}/v1", "--retries", "1000")
    assert (status, "Cannot reach" in said, list(Path().iterdir())) == (2, True, [INPUT])


def test_an_input_that_is_edited_during_the_run_stops_it(batch, endpoint):
    def edit(question):
        INPUT.write_text(INPUT.read_text().replace(json.dumps("two"), json.dumps("TWO")))

    endpoint.answer = edit
    write(["one", "two"])
    status, said = batch("--concurrency", "1")
    assert (status, "was changed while" in said, endpoint.asked) == (2, True, ["one"])


def test_without_a_terminal_progress_is_plain_lines(batch, monkeypatch):
    monkeypatch.setattr("console.batch.progress._PLAIN_SECONDS", 0)
    write("12")
    said = batch()[1]
    assert "\n1 of 2 done\n2 of 2 done\n" in said
    assert not {"\r", "\x1b"} & set(said)
