import json

from hypothesis import given

from console.batch import BatchError
from console.batch.source import Source
from tests.support.fuzzing import altered, damaged, json_values

BODY = {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}], "tools": [{}]}
LINE = {"custom_id": "1", "method": "POST", "url": "/v1/chat/completions", "body": BODY}
FILE = "".join(f"{json.dumps(LINE | {'custom_id': name})}\n" for name in "12").encode()


@given(
    damaged(FILE, pieces=(b"\r", b"\n", b"\xef\xbb\xbf", b"\\ud800", b"1e999"))
    | altered(LINE, json_values()).map(lambda line: json.dumps(line).encode())
)
def test_a_damaged_file_is_refused_by_its_name_or_each_request_reads_back(
    tmp_path_factory, content
):
    path = tmp_path_factory.getbasetemp() / "fuzzed.jsonl"
    path.write_bytes(content)
    with path.open("rb") as file:
        try:
            source = Source(file)
        except BatchError as refusal:
            assert path.name in str(refusal)
        else:
            ids = {source.request(line).custom_id for line in source.lines}
            assert len(ids) == len(source.lines) > 0
