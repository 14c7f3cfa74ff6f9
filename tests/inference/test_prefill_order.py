import pytest

from inference.prefill_order import AGING, PrefillOrder


def test_a_step_goes_to_the_prompt_with_the_least_left():
    assert PrefillOrder(128).pause({"a": 900, "b": 300, "c": 600}, hurry=False) == {"a", "c"}


def test_short_prompts_share_a_step_as_far_as_they_fit():
    left = {"a": 60, "b": 40, "c": 70, "long": 900}
    assert PrefillOrder(128).pause(left, hurry=False) == {"c", "long"}


def test_only_long_prompts_pause_in_a_hurry():
    assert PrefillOrder(128).pause({"long": 900}, hurry=True) == {"long"}
    assert PrefillOrder(128).pause({"long": 900, "short": 30}, hurry=True) == {"long"}


@pytest.mark.parametrize(("tokens", "steps"), [(128, 5 * AGING), (0, 40 * AGING)])
def test_a_long_prompt_goes_on_in_the_end_however_many_come(tokens, steps):
    order, waited = PrefillOrder(128), 0
    while "long" in order.pause({"long": 640, str(waited): 100}, hurry=True):
        order.record_step(tokens)
        waited += 1
    assert waited == steps
