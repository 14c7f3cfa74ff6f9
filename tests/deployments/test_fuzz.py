"""Units, spec files and logs, for any input."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deployments import units
from deployments.errors import Refused
from deployments.runtimes.local.logs import Log, heading
from deployments.runtimes.logs import LogQuery
from deployments.spec import parse_spec
from deployments.spec_files import export, read_yaml
from tests.support.fuzzing import SCALARS, damaged

QUANTITIES = damaged(b"1.5 GiB", b"8g", b"30 minutes", b".5h", pieces=(b"9" * 20, "٣".encode()))


@pytest.mark.parametrize(
    ("parse", "write"),
    [(units.parse_size, units.write_size), (units.parse_duration, units.write_duration)],
)
@given(typed=QUANTITIES.map(lambda data: data.decode(errors="replace")) | SCALARS)
def test_a_quantity_is_refused_in_a_sentence_or_reads_back_the_same(parse, write, typed):
    try:
        amount = parse(typed)
    except ValueError as refusal:
        assert str(refusal).endswith((".", "?"))
    else:
        assert amount >= 0
        assert parse(write(amount)) == amount


SPEC = b"""name: bot
model: acme/model  # a comment
engine: {device_cache: 200MiB, args: [--seed, "1"]}
result_cache:
  ttl: 1h
"""


@given(damaged(SPEC, pieces=(b"!!int ", b"&a ", b"? ", b"<<: ", b"\n- ", b"---\n", b"2030-13-01")))
def test_a_damaged_spec_is_refused_or_survives_an_export(content):
    with contextlib.suppress(Refused):
        spec = parse_spec(read_yaml(content))
        assert parse_spec(read_yaml(export(spec).encode())) == spec


LINES = st.lists(
    st.text(st.characters(exclude_categories=["C", "Zl", "Zp"], exclude_characters="─"), min_size=1)
)


@given(LINES, st.text(".*[\\aÉ", max_size=2), st.integers(1, 5), st.binary())
def test_a_log_query_gives_the_last_lines_that_hold_its_text(
    tmp_path_factory, lines, search, most, earlier_run
):
    path, lines = tmp_path_factory.getbasetemp() / "fuzzed.log", [heading("now"), *lines]
    path.write_bytes(earlier_run + "\n".join(lines).encode())
    excerpt = Log(path).read(LogQuery(search=search, lines=most))
    found = [line for line in lines if search.lower() in line.lower()]
    assert (excerpt.lines, excerpt.complete) == (found[-most:], len(found) <= most)
