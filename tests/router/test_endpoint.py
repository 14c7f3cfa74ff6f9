import asyncio
from types import SimpleNamespace

import pytest

from router import endpoint
from router.endpoint import Endpoint
from router.errors import Refusal


async def test_a_tenant_with_too_much_waiting_to_be_tokenised_is_refused_and_others_are_not(
    monkeypatch,
):
    monkeypatch.setattr(endpoint, "MOST_PREPARING_BYTES", 100)
    door, tokenised = Endpoint(SimpleNamespace()), asyncio.Event()
    monkeypatch.setattr(door, "_prepare", lambda *_: tokenised.wait())

    def admit(tenant):
        return asyncio.create_task(door._admit(bytes(60), None, None, tenant))

    first, second, other = admit("acme"), admit("acme"), admit("zenith")
    with pytest.raises(Refusal, match="Too many long prompts"):
        await second
    tokenised.set()
    assert await asyncio.gather(first, other, admit("acme")) == [True] * 3
