from inference.prefill_order import AGING, PrefillOrder


def test_a_step_goes_to_the_prompt_with_the_least_left():
    assert PrefillOrder(128).choose({"a": 900, "b": 300, "c": 600}, newcomer=False) == {"b"}


def test_short_prompts_share_a_step_as_far_as_they_fit():
    left = {"a": 60, "b": 40, "c": 70, "long": 900}
    assert PrefillOrder(128).choose(left, newcomer=False) == {"a", "b"}


def test_only_long_prompts_pause_for_a_newcomer():
    assert PrefillOrder(128).choose({"long": 900}, newcomer=True) == set()
    assert PrefillOrder(128).choose({"long": 900, "short": 30}, newcomer=True) == {"short"}


def test_a_long_prompt_ends_under_an_endless_stream_of_short_ones():
    order, left = PrefillOrder(128), 1280
    for step in range((AGING + 2) * 10):
        if "long" in order.choose({"long": left, str(step): 100}, newcomer=True):
            left -= 128
            if not left:
                break
    assert left == 0
    assert step > AGING
