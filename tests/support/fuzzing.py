"""Hypothesis strategies for input that is nearly right, which reaches further than noise does."""

from itertools import pairwise

from hypothesis import strategies as st

SCALARS = (
    st.none() | st.booleans() | st.integers(-2, 2**40) | st.floats(-9, 9) | st.text(max_size=6)
)


def json_values(names=(), words=()):
    """Any JSON, in which `names` are frequent as keys and `words` as strings."""
    keys = st.sampled_from(names) if names else st.text(max_size=4)
    return st.recursive(
        SCALARS | st.sampled_from(words) if words else SCALARS,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=12,
    )


@st.composite
def damaged(draw, *samples, pieces=(b"",)):
    """One of the samples, with a few stretches dropped, repeated or replaced."""
    data = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(data)))
        end = start + draw(st.integers(0, 8))
        new = draw(st.binary(max_size=3) | st.sampled_from([*pieces, data[start:end] * 2]))
        data = data[:start] + new + data[end:]
    return data


@st.composite
def altered(draw, value, replacements):
    """The JSON value, with one part of it at any depth replaced."""
    if not value or not isinstance(value, dict | list) or not draw(st.integers(0, 7)):
        return draw(replacements)
    copy = value.copy()
    place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[place] = draw(altered(value[place], replacements))
    return copy


def cut_up(data, places):
    cuts = sorted({0, len(data), *(place % (len(data) + 1) for place in places)})
    return [data[start:end] for start, end in pairwise(cuts)]


CUTS = st.lists(st.integers(0, 10_000), max_size=8)
