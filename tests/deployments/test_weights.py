import json
from pathlib import Path

import pytest

from deployments import actions
from deployments.errors import Refused, SetupError
from deployments.weights import hub as hub_client
from deployments.weights.lookup import look_up
from tests.standin.model import SHAPE, kv_bytes_per_token, write_model


def refusal(model, revision=None):
    with pytest.raises(Refused) as refused:
        look_up(model, revision)
    return str(refused.value)


def configure(model, **changes):
    Path(model, "config.json").write_text(json.dumps(SHAPE | changes))


def test_a_hub_model_is_pinned_to_a_commit(hub):
    old, new = hub.publish("acme/model"), hub.publish("acme/model")
    assert look_up("acme/model", None).revision == new
    assert look_up("acme/model", old).revision == old
    assert look_up("acme/model", None).token_bytes("bfloat16", 1) == kv_bytes_per_token()


def test_a_model_that_cannot_be_had_gets_a_message_that_says_what_to_do(hub):
    hub.publish("acme/open")
    hub.publish("acme/gated")
    hub.gated.add("acme/gated")
    assert f"Accept its terms at {hub.url}/acme/gated, then set HF_TOKEN" in refusal("acme/gated")
    assert "Check the spelling" in refusal("acme/missing")
    assert "no such branch" in refusal("acme/open", "v9")
    assert "neither a hub id" in refusal("../models/mine")


def test_only_what_serving_needs_is_downloaded_and_then_the_hub_is_not_needed(hub):
    hub.publish("acme/model", {"pytorch_model.bin": b"pickle", "modeling.py": b"code"})
    hub.publish("acme/only-looked-at")
    model, unfetched = look_up("acme/model", None), look_up("acme/only-looked-at", None)
    folder = hub_client.download(model, lambda *_: None)
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors"}

    hub.shutdown()
    hub.server_close()
    assert hub_client.download(model, lambda *_: None) == folder
    assert hub_client.describe_hub_model("acme/model", None) == model
    with pytest.raises(SetupError, match="Cannot reach the hub"):
        hub_client.download(unfetched, lambda *_: None)


def test_a_folder_outside_the_roots_is_refused_however_it_is_reached(model, tmp_path):
    write_model(tmp_path / "elsewhere")
    (tmp_path / "models" / "link").symlink_to(tmp_path / "elsewhere")
    for path in ("elsewhere", "models/../elsewhere", "models/link", "no-such-folder"):
        assert "KEEPWARM_MODEL_ROOTS" in refusal(f"{tmp_path}/{path}")


def test_new_weights_in_the_same_folder_are_a_new_revision(model):
    before = look_up(model, None).revision
    weights = Path(model, "model.safetensors")
    weights.write_bytes(weights.read_bytes()[::-1])
    assert look_up(model, None).revision != before


def test_a_folder_that_is_no_servable_model_is_refused_with_the_cause(model):
    configure(model, architectures=["BertModel"])
    assert "BertModel" in refusal(model)
    configure(model, num_hidden_layers=0)
    assert "num_hidden_layers" in refusal(model)
    Path(model, "config.json").write_text("{")
    assert "Cannot read config.json" in refusal(model)
    configure(model)
    Path(model, "model.safetensors").rename(Path(model, "pytorch_model.bin"))
    assert "safetensors" in refusal(model)


@pytest.mark.parametrize(
    "changes",
    [
        {"architectures": ["DeepseekV3ForCausalLM"]},
        {"architectures": ["MistralForCausalLM"], "sliding_window": 4096},
        {"architectures": ["Qwen3ForCausalLM"], "layer_types": ["full_attention", "linear"]},
    ],
)
def test_the_context_cache_is_refused_by_name_without_full_attention(workspace, model, changes):
    configure(model, **changes)
    spec = {"name": "bot", "model": model}
    with pytest.raises(Refused, match=changes["architectures"][0]) as refused:
        actions.deploy(workspace, spec)
    assert list(refused.value.errors) == ["context_cache.enabled"]
    assert actions.deploy(workspace, spec | {"context_cache": {"enabled": False}})


def test_a_window_that_is_turned_off_is_full_attention(model):
    configure(model, sliding_window=131072, use_sliding_window=False)
    assert look_up(model, None).full_attention
