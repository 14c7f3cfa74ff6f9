import msgspec
import pytest

from tests.support.results import is_hit, status
from tests.support.routers import fresh_text

PATH = "/v1/embeddings"


def embed(cached, given, **fields):
    return cached.ask({"input": given} | fields, PATH).raise_for_status()


def uncached(cached, given, **fields):
    return cached.pod.http.post(PATH, json={"input": given} | fields).json()


@pytest.mark.parametrize("encoding", ["float", "base64"])
def test_only_the_new_inputs_of_a_list_are_computed(cached, encoding):
    mark = fresh_text(8)
    a, b, c = (f"{mark} {word}" for word in ("a", "b is longer", "c"))
    embed(cached, [a], encoding_format=encoding)
    reply = embed(cached, [b, a, c], encoding_format=encoding)
    assert [call["input"] for call in cached.calls(mark)] == [[a], [b, c]]
    assert status(reply)["fwd"] == "partial"
    expected = uncached(cached, [b, a, c], encoding_format=encoding)
    assert reply.json()["data"] == expected["data"]
    assert reply.json()["usage"]["prompt_tokens"] == expected["usage"]["prompt_tokens"]
    assert is_hit(embed(cached, [c, b], encoding_format=encoding))
    assert is_hit(embed(cached, a, encoding_format=encoding))


def test_an_input_that_is_given_twice_is_computed_once(cached):
    text = fresh_text(8)
    reply = embed(cached, [text, "other", text])
    assert cached.calls(text)[0]["input"] == [text, "other"]
    assert reply.json()["data"] == uncached(cached, [text, "other", text])["data"]


def test_parameters_and_token_ids_have_entries_of_their_own(cached):
    asks = [("5 6", {}), ("5 6", {"dimensions": 8}), ([5, 6], {}), ([[5], [6]], {})]
    for expect_hit in (False, True):
        for given, fields in asks:
            reply = embed(cached, given, **fields)
            assert is_hit(reply) == expect_hit
            assert reply.json()["data"] == uncached(cached, given, **fields)["data"]


def test_a_long_list_hits_on_another_replica(cached):
    body = {"input": [fresh_text(8) for _ in range(100)]}
    first = cached.ask(body, PATH)
    assert (
        cached.wait_until_shared(body, cached.routers[1], PATH).json()["data"]
        == (first.json()["data"])
    )


def test_vectors_of_a_new_model_and_an_old_pod_never_share_a_reply(cached):
    a, b = fresh_text(8), fresh_text(8)
    embed(cached, [a])
    (pod,) = pods = cached.router.snapshot.pods
    cached.router.push(pods=(msgspec.structs.replace(pod, answers="older"),))
    embed(cached, [a, b])
    cached.router.push(pods=pods)
    assert cached.calls(b)[-1]["input"] == [a, b]


def test_the_engines_refusal_is_passed_on(cached):
    cached.pod.set(status=400)
    reply = cached.ask({"input": [fresh_text(8)]}, PATH)
    assert (reply.status_code, "stored" in status(reply)) == (400, False)


@pytest.mark.parametrize(
    ("path", "body", "other"),
    [
        ("/classify", {"input": "Good  film"}, {"input": "good film"}),
        ("/score", {"queries": "a", "documents": ["b", "c"]}, {"documents": ["c", "b"]}),
        ("/v1/rerank", {"query": "a", "documents": ["b", "c"]}, {"top_n": 1}),
    ],
)
def test_classes_scores_and_ranks_match_only_exactly(cached, path, body, other):
    cached.set(match="normalized")
    first, again = (cached.ask(body, path) for _ in range(2))
    assert is_hit(again)
    assert again.content == first.content
    assert not is_hit(cached.ask(body | other, path))


def test_remote_media_is_refused_wherever_these_routes_take_it(cached):
    image = {"content": [{"type": "image_url", "image_url": {"url": "http://images.test/a.png"}}]}
    bodies = [(PATH, {"input": [[image]]}), ("/rerank", {"query": image, "documents": ["a"]})]
    bodies += [("/score", {"text_1": "a", "text_2": [image]})]
    for path, body in bodies:
        assert "data: URLs" in cached.ask(body, path).json()["error"]["message"]
