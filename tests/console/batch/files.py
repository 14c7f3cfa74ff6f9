import json
from pathlib import Path

KEY = "kw-a-key-for-tests"
INPUT, OUTPUT = Path("in.jsonl"), Path("in.results.jsonl")
PROGRESS = Path("in.results.jsonl.progress")


def line(custom_id, question, **changes):
    body = {"model": "bot", "messages": [{"role": "user", "content": question}]}
    request = {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions"}
    return json.dumps({**request, "body": body} | changes, ensure_ascii=False)


def write(questions):
    lines = [line(f"id-{number}", question) for number, question in enumerate(questions)]
    INPUT.write_text("\n".join(lines) + "\n", "utf-8")


def results():
    return [json.loads(each) for each in OUTPUT.read_bytes().splitlines()]


def echoes():
    return [result["response"]["body"]["echo"] for result in results()]


def error(status, message="No.", headers=None):
    return status, headers or {}, json.dumps({"error": {"message": message}})
