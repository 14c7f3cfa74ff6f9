import asyncio

import pytest

from router import intake
from router.errors import Refusal
from router.intake import Intake


async def test_a_tenant_with_too_much_waiting_to_be_tokenised_is_refused_and_others_are_not(
    monkeypatch,
):
    monkeypatch.setattr(intake, "MOST_PREPARING_BYTES", 100)
    door, tokenised = Intake(None), asyncio.Event()

    def admit(tenant):
        return asyncio.create_task(door.bounded(tenant, 60, tokenised.wait))

    first, second, other = admit("acme"), admit("acme"), admit("zenith")
    with pytest.raises(Refusal, match="Too many long prompts"):
        await second
    tokenised.set()
    assert await asyncio.gather(first, other, admit("acme")) == [True] * 3
