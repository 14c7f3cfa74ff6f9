import anthropic
import openai
import pytest

from tests.standin.pods import MODEL_NAMES
from tests.support.routers import KEYS


@pytest.mark.parametrize(
    ("library", "kind", "suffix"), [(openai, "OpenAI", "/v1"), (anthropic, "Anthropic", "")]
)
def test_both_clients_list_and_retrieve_the_models(router, library, kind, suffix):
    with getattr(library, kind)(base_url=router.url + suffix, api_key=KEYS["acme"]) as client:
        assert tuple(model.id for model in client.models.list()) == MODEL_NAMES
        for name in MODEL_NAMES:
            assert client.models.retrieve(name).id == name
        with pytest.raises(library.NotFoundError, match="support-bot"):
            client.models.retrieve("other")
