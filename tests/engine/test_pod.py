"""A real pod from outside: its routes, ports, logs, and what is left when it ends."""

import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import httpx2
import psutil
import pytest
import redis

from benchmarks.pods import SMALL_MODEL, model_folder, random_prompt, running
from deployments.fit.resources import Amount, Capacity, Room
from deployments.fit.sizing import size_pod
from deployments.spec import parse_spec
from deployments.weights.catalogue import CATALOGUE
from inference.client import PodClient, PodUnreachable
from inference.config.arguments import ALLOWED_FLAGS, REASONING_PARSERS, TOOL_CALL_PARSERS
from inference.index import POD_INFO_PATH, PODS_KEY, TOKENIZER_PATH, blocks_key
from tests.support import sockets
from tests.support.pods import BLOCK, DEVICE_BLOCKS, HOST_BLOCKS, pod_config
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.engine, pytest.mark.timeout(600)]

ENGINE_FACTS = """
import json
from vllm.entrypoints.launchers.cli_args import make_arg_parser
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager
from vllm.utils.argparse_utils import FlexibleArgumentParser

actions = make_arg_parser(FlexibleArgumentParser())._actions
print(json.dumps({
    "values": {flag: action.nargs for action in actions for flag in action.option_strings},
    "tools": ToolParserManager.list_registered(),
    "reasoning": ReasoningParserManager.list_registered(),
}))
"""

# vLLM's own cache of encoded images, asked whether it has one image for each salt in turn.
ENCODER_HITS = """
from types import SimpleNamespace as Fake
from vllm.multimodal.inputs import MultiModalFeatureSpec, PlaceholderRange
from vllm.v1.core.encoder_cache_manager import EncoderCacheManager
from vllm.v1.engine.input_processor import InputProcessor
from inference.engine.images import guard_images

InputProcessor.process_inputs = lambda request: request
guard_images()
cache = EncoderCacheManager(1000)
for number, salt in enumerate(["acme", "acme", "zenith"]):
    image = MultiModalFeatureSpec(None, "image", "one hash", PlaceholderRange(0, 64))
    request = Fake(request_id=str(number), cache_salt=salt, mm_features=[image])
    request.get_num_encoder_embeds = lambda _: 64
    is_hit = cache.check_and_update_cache(InputProcessor.process_inputs(request), 0)
    if not is_hit:
        cache.allocate(request, 0)
    print(is_hit)
"""

# One schema for each salt in turn, and whether vLLM's cache of grammars had it.
GRAMMAR_CACHES = """
import sys
from types import SimpleNamespace as Fake
from vllm.config import ModelConfig, StructuredOutputsConfig
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.structured_output.backend_types import StructuredOutputOptions
from vllm.v1.structured_output.backend_xgrammar import XgrammarBackend
from inference.engine.grammars import backend_for

model = ModelConfig(sys.argv[1])
class Manager:
    tokenizer = cached_tokenizer_from_config(model)
    vllm_config = Fake(
        model_config=model,
        structured_outputs_config=StructuredOutputsConfig(),
        speculative_config=None,
    )
    backend = XgrammarBackend(vllm_config, tokenizer, model.get_vocab_size())

sizes = {
    "xgrammar": lambda backend: backend.compiler.get_cache_size_bytes(),
    "outlines": lambda backend: len(backend.cache),
}
for library, size in sizes.items():
    for salt in ("acme", "acme", "zenith"):
        backend = backend_for(Manager, library, salt)
        before = size(backend)
        backend.compile_grammar(StructuredOutputOptions.JSON, '{"enum": ["yes", "no"]}')
        print("compiled" if size(backend) > before else "reused")
"""


def processes(pod):
    return psutil.Process(pod.process.pid).children(recursive=True)


def test_every_route_but_the_health_probe_needs_the_secret(pair):
    pod = pair.pods[0]
    routes = re.findall(r"Route: (\S+), Methods: (.+)", pod.log_path.read_text())
    assert {"/invocations", "/metrics", "/v1/chat/completions"} < {path for path, _ in routes}
    routes += [(POD_INFO_PATH, "GET"), (TOKENIZER_PATH, "GET"), ("/unknown", "GET")]
    calls = {(m, path) for path, methods in routes for m in [*methods.split(", "), "OPTIONS"]}
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        with httpx2.Client(base_url=pod.url, headers=headers, trust_env=False) as stranger:
            statuses = {call: stranger.request(*call).status_code for call in calls}
        assert statuses == dict.fromkeys(calls, 401) | {("GET", "/health"): 200}


def test_a_pod_describes_itself(pair):
    first, second = (pod.client.info() for pod in pair.pods)
    assert (first.block_size, first.device_blocks) == (BLOCK, DEVICE_BLOCKS)
    assert (first.host_blocks, second.host_blocks) == HOST_BLOCKS
    assert first.namespace == second.namespace
    assert first.incarnation != second.incarnation
    tokenizer = pair.pods[0].http.get(TOKENIZER_PATH).content
    assert (
        hashlib.sha256(tokenizer).hexdigest() == first.tokenizer_digest == second.tokenizer_digest
    )


def test_the_client_times_a_prompt_and_reports_a_refusal(pair):
    pod = pair.pods[0]
    before = pod.client.counters().computed
    first_token = pod.client.first_token("small", "one two three", "tenant")
    assert first_token.seconds > 0
    assert first_token.prompt_tokens == pod.client.counters().computed - before == 3
    with pytest.raises(PodUnreachable, match="401"):
        PodClient(pod.url, "wrong").first_token("small", "one", "tenant")


def test_a_pod_filled_to_twice_its_capacity_stays_within_the_memory_that_was_shown(pair):
    pod, cache = pair.pods[1], pair.pods[1].config.context_cache
    sizes = {
        "engine": {"device_cache": "49MiB", "max_model_len": pod.config.max_model_len},
        "context_cache": {"capacity": f"{cache.capacity_bytes // 1024}KiB"},
    }
    spec = parse_spec({"name": "bot", "model": SMALL_MODEL} | sizes)
    room = Room(Capacity((0, 1), 2**35, 2**35, ()), Amount())
    shown = size_pod(spec, CATALOGUE[SMALL_MODEL].preview(), room)
    assert shown.device_tokens >= DEVICE_BLOCKS * BLOCK
    for _ in range(2 * HOST_BLOCKS[1] // 8 + 1):
        pod.ask(last := random_prompt(8 * BLOCK + 1), answer_tokens=1)
    pod.wait_until_shared(last)

    with redis.Redis.from_url(pair.redis_url) as index:
        held = index.scard(blocks_key(pod.client.info().incarnation, "host"))
    assert held * BLOCK == shown.context_tokens
    maps = [part for process in processes(pod) for part in process.memory_maps()]
    pool = max(part.pss for part in maps if part.path.startswith("/dev/shm/"))
    assert 0.9 * shown.context_cache < pool <= shown.context_cache
    assert sum(part.pss for part in maps) <= shown.pod.memory


def test_a_pod_opens_two_guarded_ports_and_keeps_all_else_to_its_user(pair):
    for pod in pair.pods:
        listening = sockets.open_sockets([psutil.Process(pod.process.pid), *processes(pod)])
        engine = pod.config.host, pod.config.port
        peers = pod.config.host, pod.config.context_cache.peer_port
        assert listening == {engine, peers}
        sockets.assert_http_refuses(engine, "/metrics")
        sockets.assert_peer_port_refuses(peers)
        footprint = Footprint(pod)
        assert sockets.is_private(str(footprint.folder))
        assert footprint.named_shared_memory() == []


def test_the_log_holds_no_secret_prompt_or_poll(pair):
    pod = pair.pods[0]
    words = "my private words"
    messages = [{"role": "user", "content": words}]
    body = {"model": "small", "messages": messages, "max_tokens": 1}
    assert pod.http.post("/v1/chat/completions", json=body).status_code == 200
    for mistake in ({"max_tokens": "many"}, {"max_tokens": 10**6}, {"messages": words}):
        assert pod.http.post("/v1/chat/completions", json=body | mistake).status_code == 400
    pod.client.counters()
    log = pod.log_path.read_text()
    assert '"POST /v1/chat/completions' in log
    polls = ('"GET /health ', '"GET /metrics ', '"GET /keepwarm/')
    assert [text for text in (words, pair.secret, pair.redis.password, *polls) if text in log] == []


def test_the_allowed_flags_and_parsers_are_this_vllms(tmp_path):
    command = [os.environ["KEEPWARM_ENGINE_PYTHON"], "-c", ENGINE_FACTS]
    facts = json.loads(subprocess.check_output(command, cwd=tmp_path).splitlines()[-1])
    for flag, value in ALLOWED_FLAGS.items():
        if value is None:
            assert facts["values"][flag] == facts["values"][f"--no-{flag[2:]}"] == 0
        else:
            assert facts["values"][flag] is None, f"{flag} takes more than one value"
    assert set(TOOL_CALL_PARSERS) == set(facts["tools"])
    assert set(REASONING_PARSERS) == set(facts["reasoning"])


def test_an_encoded_image_is_reused_by_its_own_tenant_alone():
    command = [os.environ["KEEPWARM_ENGINE_PYTHON"], "-c", ENCODER_HITS]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert output.splitlines()[-3:] == ["False", "True", "False"]


def test_a_compiled_schema_is_reused_by_its_own_tenant_alone():
    command = [
        os.environ["KEEPWARM_ENGINE_PYTHON"],
        "-c",
        GRAMMAR_CACHES,
        model_folder(SMALL_MODEL),
    ]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert output.splitlines()[-6:] == ["compiled", "reused", "compiled"] * 2


def test_a_schema_is_kept_to_whatever_another_tenant_has_asked_for_before(pair):
    def answer(tenant, schema):
        body = {"model": "small", "prompt": "One: ", "temperature": 0, "cache_salt": tenant}
        body |= {"max_tokens": 12, "structured_outputs": {"json": schema}}
        reply = pair.pods[0].http.post("/v1/completions", json=body).raise_for_status()
        return json.loads(reply.json()["choices"][0]["text"])

    assert answer("acme", {"enum": ["yes", "no"]}) in ("yes", "no")
    # The library that took the first schema would ignore multipleOf.
    only = {"type": "number", "minimum": 1, "maximum": 999, "multipleOf": 739}
    assert answer("zenith", only) == 739


def test_a_request_may_ask_for_128_choices_and_no_more(pair):
    def ask(n):
        body = {"model": "small", "prompt": "One", "max_tokens": 1, "n": n}
        return pair.pods[0].http.post("/v1/completions", json=body, timeout=300)

    assert len(ask(128).json()["choices"]) == 128
    refused = ask(129)
    assert (refused.status_code, "128" in refused.json()["error"]["message"]) == (400, True)


class Footprint:
    """What a running pod has on the machine."""

    def __init__(self, pod):
        self.processes = processes(pod)
        self.folder = Path(self.processes[0].environ()["TMPDIR"])
        self.shared_memory = [
            line
            for process in self.processes
            for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines()
            if " /dev/shm/" in line
        ]

    def named_shared_memory(self):
        inodes = {int(line.split()[4]) for line in self.shared_memory}
        return [entry.name for entry in os.scandir("/dev/shm") if entry.inode() in inodes]

    def is_gone(self):
        return not self.folder.exists() and not any(map(is_alive, self.processes))


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="module")
def others(pair, tmp_path_factory):
    """Pods that the tests below may end, one each."""
    configs = [
        pod_config("new-weights", pair.secret, pair.redis_url, core=0, weights_id="second"),
        pod_config("plain", pair.secret, None, core=1),
        pod_config("orphan", pair.secret, None, core=1),
    ]
    with running(configs, tmp_path_factory.mktemp("others")) as pods:
        yield {pod.config.name: pod for pod in pods}


def test_a_pod_with_new_weights_under_the_old_name_shares_nothing_and_stops_cleanly(pair, others):
    old, new = pair.pods[0], others["new-weights"]
    for holder, asker in ((old, new), (new, old)):
        prompt = random_prompt(BLOCK + 1)
        holder.ask(prompt)
        holder.wait_until_shared(prompt)
        assert asker.ask(prompt).tokens_from == {"computed": BLOCK + 1}
        assert asker.ask(prompt).tokens_from == {"device": BLOCK, "computed": 1}

    incarnation, footprint = new.client.info().incarnation, Footprint(new)
    assert footprint.shared_memory
    assert footprint.named_shared_memory() == []  # so not even SIGKILL can leave any
    new.stop()
    assert new.process.returncode == 0
    assert footprint.is_gone()
    assert "Traceback" not in new.log_path.read_text()
    with redis.Redis.from_url(pair.redis_url) as index:
        assert not index.hexists(PODS_KEY, incarnation)


def test_a_pod_without_the_context_cache_serves_and_fails_when_its_core_dies(others):
    pod = others["plain"]
    prompt = random_prompt(BLOCK + 1)
    pod.ask(prompt)
    assert pod.ask(prompt).tokens_from == {"device": BLOCK, "computed": 1}
    assert pod.client.info().host_blocks == 0
    assert httpx2.get(f"{pod.url}/v1/models", trust_env=False).status_code == 401

    footprint = Footprint(pod)
    next(p for p in footprint.processes if "EngineCor" in p.name()).kill()
    assert pod.process.wait(120) == 1
    assert footprint.is_gone()


def test_the_engine_ends_when_its_launcher_is_killed(others):
    pod = others["orphan"]
    footprint = Footprint(pod)
    pod.process.send_signal(signal.SIGKILL)
    wait_for(footprint.is_gone, seconds=60)
