"""The router's tokens against those of vLLM's render routes, with templates that use everything."""

import copy
import os
import subprocess

import httpx2
import pytest
from tokenizers import Tokenizer

from inference.index import PodInfo, block_hashes, block_id
from router.prompts.predictor import Predictor
from tests.standin.model import BEGIN, END, TEMPLATE, write_model
from tests.support.chats import CHATS, COMPLETIONS, MESSAGES, RESPONSES
from tests.support.waiting import free_port, listens, wait_for

pytestmark = [pytest.mark.engine, pytest.mark.timeout(400)]

# Shows every field of every message, in the order in which the engine has them.
DUMP = "{{ messages | tojson }}<|turn|>{{ tools | tojson }} {{ add_generation_prompt }} content"
# vLLM sees the inner loop and hands over parts, and sees the role's name and leaves it alone.
PARTS = (
    "{% for message in messages %}<|turn|>{{ 'boss' if message.role == 'developer' else '' }}"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}[{{ part.text }}]{% endfor %}{% endif %}{% endfor %}"
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def renderer(model):
    """vLLM's server without an engine, which reads no weights."""
    port = free_port()
    command = [
        os.environ["KEEPWARM_ENGINE_PYTHON"],
        "-m",
        "vllm.entrypoints.launchers.render.entry",
    ]
    command += ["--model", model, "--served-model-name", "tiny", "--trust-request-chat-template"]
    command += ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    quiet = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"}
    process = subprocess.Popen(command, env=os.environ | quiet)
    try:
        wait_for(lambda: process.poll() is not None or listens("127.0.0.1", port), seconds=300)
        with httpx2.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
        ) as http:
            yield http
    finally:
        process.kill()
        process.wait()


def predicted(model, form, body, template=TEMPLATE, content_format="string"):
    info = PodInfo(
        incarnation="",
        namespace="",
        block_size=1,  # so that equal blocks mean equal tokens, to the last one
        max_model_len=8192,
        device_blocks=0,
        host_blocks=0,
        tokenizer_digest="",
        chat_template=template,
        tool_chat_template=None,
        content_format=content_format,
        template_variables={"bos_token": BEGIN, "eos_token": END},
    )
    predictor = Predictor(info, Tokenizer.from_file(model / "tokenizer.json").compile())
    return predictor.prompt(form, copy.deepcopy(body) | {"cache_salt": "salt"}).blocks


def assert_same(model, blocks, reply):
    assert reply.status_code == 200, reply.text
    (rendered,) = reply.json() if isinstance(reply.json(), list) else [reply.json()]
    tokens = rendered["token_ids"]
    wanted = [block_id(block_hash) for block_hash in block_hashes(tokens, 1, "salt")]
    agreed = len(set(blocks) & set(wanted))  # each hash covers all that is before it
    decode = Tokenizer.from_file(model / "tokenizer.json").compile().decode
    assert blocks == wanted, f"From token {agreed} on, vLLM has {decode(tokens[agreed:], False)!r}"


@pytest.mark.parametrize(
    ("form", "path", "body"),
    [
        pytest.param(form, path, body, id=f"{form}: {name}")
        for form, path, bodies in (
            ("chat", "/v1/chat/completions", CHATS),
            ("completion", "/v1/completions", COMPLETIONS),
            ("messages", "/v1/messages", MESSAGES),
            ("responses", "/v1/responses", RESPONSES),
        )
        for name, body in bodies.items()
    ],
)
def test_the_routers_tokens_equal_the_engines(model, renderer, form, path, body):
    reply = renderer.post(f"{path}/render", json=body | {"model": "tiny", "max_tokens": 1})
    assert_same(model, predicted(model, form, body), reply)


@pytest.mark.parametrize("name", CHATS)
@pytest.mark.parametrize(
    ("template", "content_format"), [(DUMP, "string"), (PARTS, "openai")], ids=["dump", "parts"]
)
def test_a_template_is_handed_the_same_values(model, renderer, name, template, content_format):
    body = CHATS[name]
    reply = renderer.post("/v1/chat/completions/render", json=body | {"chat_template": template})
    assert_same(model, predicted(model, "chat", body, template, content_format), reply)
