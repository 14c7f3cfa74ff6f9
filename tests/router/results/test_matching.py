import base64
import io

import pytest
from PIL import Image, ImageFilter

from router.results.config import Sensitive
from tests.support.results import is_hit, question, status
from tests.support.routers import CHAT
from tests.support.waiting import free_port

ASKED, REWORDED = "How do I reset my password?", "How can I reset my password?"


@pytest.fixture
def semantic(cached):
    """The stand-in's vectors only count shared letters, so the threshold is low."""
    cached.set(match="semantic", embedder_url=cached.pod.url, similarity=0.6)
    return cached


def hits(cached, first, second, path=CHAT, **fields):
    assert not is_hit(cached.ask(question(first, path, **fields), path))
    return is_hit(cached.ask(question(second, path, **fields), path))


@pytest.mark.parametrize("path", [CHAT, "/v1/completions", "/v1/messages"])
def test_spacing_and_case_matter_only_in_exact_mode(cached, path):
    pair = "What is  the time？", "what is the time?"
    cached.set(match="normalized")
    assert hits(cached, *pair, path)
    cached.set(match="exact")
    assert not hits(cached, *reversed(pair), path)


@pytest.mark.parametrize(
    "pair",
    [
        ("What is 2²?", "What is 22?"),
        ("Explain C#", "Explain C"),
        ("Tell me about US", "Tell me about us"),
        ("Round 1.5", "Round 15"),
        ("Run:\nif a:\n    b()\nc()", "Run:\nif a:\n    b()\n    c()"),
        ("Run `print(Name)`", "Run `print(name)`"),
    ],
)
def test_normalised_matching_leaves_numbers_acronyms_and_code_alone(cached, pair):
    cached.set(match="normalized")
    assert not hits(cached, *pair)


def test_a_prompt_that_the_answer_goes_on_from_or_repeats_is_not_normalised(cached):
    cached.set(match="normalized")
    assert not hits(cached, "once upon a", "once upon a ", "/v1/completions")
    assert not hits(cached, "Say  this", "say this", "/v1/completions", echo=True)


def test_a_reworded_question_hits_on_any_replica_and_is_shown(semantic):
    first, other = semantic.ask(question(ASKED)), semantic.routers[1]
    reply = semantic.wait_until_shared(question(REWORDED), other)
    assert status(reply).items() >= {"detail": "semantic", "key": status(first)["key"]}.items()
    assert reply.content == first.content
    shown = other.admin.report().semantic_hits[-1]
    assert (shown.asked, shown.matched, shown.tenant) == (REWORDED, ASKED, "acme")
    assert 0.6 < shown.similarity < 1

    assert not is_hit(semantic.ask(question(REWORDED), tenant="zenith"))
    semantic.invalidate(key=shown.key)
    assert not is_hit(semantic.ask(question(REWORDED), router=other))


@pytest.mark.parametrize(
    "texts", [("hello , how are you ?", "Hello, how are you?"), (ASKED, REWORDED)]
)
def test_under_an_instruction_to_proofread_only_the_same_text_hits(semantic, texts):
    system = {"role": "system", "content": "You are an editor.\nProofread what the user says."}
    bodies = [
        question(text) | {"messages": [system, {"role": "user", "content": text}]} for text in texts
    ]
    assert [is_hit(semantic.ask(body)) for body in bodies * 2] == [False, False, True, True]


def test_a_higher_threshold_applies_at_once(semantic):
    assert hits(semantic, ASKED, REWORDED)
    semantic.set(similarity=0.999)
    assert not is_hit(semantic.ask(question(REWORDED)))


def test_a_long_prompt_with_another_last_line_misses(semantic):
    same = "Read this and answer. " * 230
    assert not hits(semantic, f"{same}\n{ASKED}", f"{same}\nHow do I delete my account?")


@pytest.mark.parametrize("again", [[], [{"role": "user", "content": ASKED}]])
def test_a_tool_call_and_its_result_make_another_request(semantic, again):
    body = question(ASKED)
    semantic.ask(body)
    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    more = [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": ASKED},
    ]
    assert not is_hit(semantic.ask(body | {"messages": [*body["messages"], *more, *again]}))


def test_without_its_embedder_a_service_matches_by_text(semantic):
    semantic.set(embedder_url=f"http://127.0.0.1:{free_port()}")
    assert not hits(semantic, ASKED, REWORDED)
    assert is_hit(semantic.ask(question(ASKED.lower().replace(" i ", "  I "))))


def test_a_prompt_with_declared_data_is_not_kept_for_matching(semantic):
    semantic.set(sensitive=Sensitive(patterns=("password",)))
    assert not hits(semantic, ASKED, REWORDED)
    assert is_hit(semantic.ask(question(ASKED)))


def photo(turn=0):
    fractal = Image.effect_mandelbrot((640, 480), (-2, -1.2, 1, 1.2), 40).rotate(turn)
    shade = Image.linear_gradient("L").resize(fractal.size)
    return Image.merge("RGB", (fractal, shade, fractal)).filter(ImageFilter.GaussianBlur(3))


def about(image, kind, path=CHAT, **options):
    image.save(file := io.BytesIO(), kind, **options)
    data, media = base64.b64encode(file.getvalue()).decode(), f"image/{kind}"
    if path == CHAT:
        part = {"type": "image_url", "image_url": {"url": f"data:{media};base64,{data}"}}
    else:
        part = {"type": "image", "source": {"type": "base64", "media_type": media, "data": data}}
    return question([part, {"type": "text", "text": "What is this?"}], path)


@pytest.mark.parametrize("path", [CHAT, "/v1/messages"])
def test_a_recompressed_photo_hits_only_with_perceptual_matching(cached, path):
    def ask(image, kind, **options):
        return cached.ask(about(image, kind, path, **options), path)

    assert [is_hit(ask(photo(), kind)) for kind in ("png", "png", "webp")] == [False, True, False]
    cached.reset()
    cached.set(image_distance=10)
    ask(photo(), "png")
    assert status(ask(photo(), "jpeg", quality=85))["detail"] == "perceptual"
    plain = [Image.new("RGB", (640, 480), colour) for colour in ("red", "blue")]
    assert not any(is_hit(ask(image, "png")) for image in (photo(turn=180), *plain))


def test_a_photo_is_found_by_another_replica(cached):
    cached.set(image_distance=10)
    cached.ask(about(photo(), "png"))
    smaller = about(photo().resize((512, 384)), "jpeg", quality=85)
    assert status(cached.wait_until_shared(smaller, cached.routers[1]))["detail"] == "perceptual"
