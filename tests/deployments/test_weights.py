import json
import os
from pathlib import Path

import pytest

from deployments import actions
from deployments.errors import Refused, SetupError
from deployments.weights import hub as hub_client
from deployments.weights.facts import ModelFacts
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
    assert f"Accept its terms at {hub.url}/acme/gated, then save a token" in refusal("acme/gated")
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


def test_a_file_that_links_out_of_the_roots_is_refused_and_one_within_them_is_not(model, tmp_path):
    for name in ("tokenizer.json", "1_Pooling/config.json"):
        link = Path(model, name)
        link.parent.mkdir(exist_ok=True)
        link.touch()
        link.symlink_to(link.rename(tmp_path / "outside"))
        assert f"{name} is a link out of the model roots" in refusal(model)
        link.unlink()
        link.symlink_to((tmp_path / "outside").rename(tmp_path / "models" / link.name))
        assert look_up(model, None)


def test_a_models_files_cannot_send_the_engine_to_another_folder(model):
    for path in ("../other", "/other", "1_Pooling/../.."):
        Path(model, "modules.json").write_text(json.dumps([{"type": "a.Pooling", "path": path}]))
        assert "Cannot read modules.json" in refusal(model)


def test_a_workspaces_folder_is_like_none_to_every_other(workspace, model):
    own = Path(model).parent / "workspaces" / "default"
    write_model(own / "tuned")
    (own.parent.parent / "link").symlink_to(own / "tuned")
    assert actions.deploy(workspace, {"name": "bot", "model": str(own / "tuned")})
    for path in (own / "tuned", own / "missing", own.parent.parent / "link"):
        for other in ("research", None):
            with pytest.raises(Refused) as refused:
                look_up(str(path), None, workspace=other)
            assert str(refused.value) == refusal("/elsewhere")


@pytest.mark.parametrize("kind", ["gated", "private"])
def test_a_download_serves_only_the_tokens_that_the_hub_admitted_even_while_it_is_away(hub, kind):
    commit = hub.publish("acme/closed")
    if kind == "gated":
        hub.gated.add("acme/closed")
        hub.accepted.add("hf_ours")
    else:
        hub.private["acme/closed"] = "hf_ours"
    model = hub_client.describe_hub_model("acme/closed", None, "hf_ours")
    hub_client.download(model, lambda *_: None, "hf_ours")

    def only_ours_gets_it():
        for revision in (None, commit):
            assert hub_client.describe_hub_model("acme/closed", revision, "hf_ours") == model
            for token in (None, "hf_theirs"):
                with pytest.raises(Refused):
                    hub_client.describe_hub_model("acme/closed", revision, token)

    only_ours_gets_it()
    hub.shutdown()
    hub.server_close()
    only_ours_gets_it()


def test_new_weights_in_the_same_folder_are_a_new_revision(model):
    weights = Path(model, "model.safetensors")
    os.utime(weights, (1, 1))  # two writes can fall in one tick of a file system's clock
    before = look_up(model, None).revision
    weights.write_bytes(weights.read_bytes()[::-1])
    assert look_up(model, None).revision != before


def test_a_folder_that_is_no_servable_model_is_refused_with_the_cause(model):
    configure(model, architectures=["BertForTokenClassification"])
    assert "BertForTokenClassification" in refusal(model)
    configure(model, architectures=["T5ForConditionalGeneration"], is_encoder_decoder=True)
    assert "Choose a decoder" in refusal(model)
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


def modules(*kinds):
    listed = enumerate(kinds, 1)
    return json.dumps(
        [{"type": f"sentence_transformers.models.{k}", "path": f"{n}_{k}"} for n, k in listed]
    )


@pytest.mark.parametrize(
    ("architecture", "layers", "task"),
    [
        ("Qwen3ForCausalLM", [], "generate"),
        ("Qwen3ForCausalLM", ["Pooling"], "embed"),
        ("XLMRobertaModel", [], "embed"),
        ("BertForSequenceClassification", [], "classify"),
    ],
)
def test_a_models_task_follows_from_its_files(model, architecture, layers, task):
    configure(model, architectures=[architecture])
    Path(model, "modules.json").write_text(modules(*layers))
    assert look_up(model, None).task == task


def test_an_encoder_takes_no_more_tokens_than_its_tokenizer_and_its_makers_allow(model):
    Path(model, "tokenizer_config.json").write_text('{"model_max_length": 512}')
    assert look_up(model, None).max_tokens == SHAPE["max_position_embeddings"]
    configure(model, architectures=["RobertaModel"], max_position_embeddings=514)
    assert look_up(model, None).max_tokens == 512
    Path(model, "sentence_bert_config.json").write_text('{"max_seq_length": 128}')
    assert look_up(model, None).max_tokens == 128


def test_a_vision_model_is_sized_by_its_text_part_and_keeps_the_context_cache(workspace, model):
    config = {"architectures": ["Qwen3VLForConditionalGeneration"], "vision_config": {}}
    Path(model, "config.json").write_text(json.dumps(config | {"text_config": SHAPE}))
    service = actions.deploy(workspace, {"name": "bot", "model": model})
    assert (service.model.sees_images, service.has_context_cache) == (True, True)
    assert (service.model.stored_dtype, service.sizing.token_bytes) == (
        "bfloat16",
        kv_bytes_per_token(),
    )


def test_an_embedding_models_last_layers_are_downloaded_and_must_be_safetensors(hub):
    files = {
        "modules.json": modules("Pooling", "Dense").encode(),
        "1_Pooling/config.json": b"{}",
        "2_Dense/pytorch_model.bin": b"pickle",
        "onnx/config.json": b"{}",
    }
    hub.publish("acme/pickled", files)
    assert "no 2_Dense/model.safetensors" in refusal("acme/pickled")

    hub.publish("acme/embedder", files | {"2_Dense/model.safetensors": b"weights"})
    model = look_up("acme/embedder", None)
    folder = hub_client.download(model, lambda *_: None)
    nested = {str(path.relative_to(folder)) for path in folder.glob("*/*")}
    assert nested == {"1_Pooling/config.json", "2_Dense/model.safetensors"}
    hub.shutdown()
    hub.server_close()
    assert hub_client.describe_hub_model("acme/embedder", None) == model


def test_a_list_of_modules_that_is_none_is_refused_by_its_name(model):
    Path(model, "modules.json").write_text('{"type": 1}')
    assert "Cannot read modules.json" in refusal(model)


def test_facts_stored_before_models_had_tasks_are_those_of_a_text_generator(model):
    facts = look_up(model, None)
    old = ModelFacts.model_validate(facts.model_dump(exclude={"task", "sees_images", "vocabulary"}))
    assert (old.task, old.sees_images) == ("generate", False)
