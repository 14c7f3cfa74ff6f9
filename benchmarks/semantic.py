"""Recall and false hits of semantic matching on labelled pairs, beside plain cosine at 0.95.

Starts the embedder on vLLM. The folder holds Quora Question Pairs, LCQMC, PAWS and PAWS-X under the
names in this file. The tuning half of each is its first, third, fifth... pair. The pairs in
semantic_pairs.tsv are our own, are model-labelled, and were not tuned on.
"""

import argparse
import asyncio
import contextlib
import gzip
import json
import secrets
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.pods import Pod, model_folder, own_address, running
from inference.config.pod import PodConfig
from router.results.config import DEFAULT_SIMILARITY
from router.results.near.meaning import Embed, Vector, bands, describe, similarity
from router.results.prose import normalized

EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FILES = {
    "Quora": "en_quora_8k.jsonl.gz",
    "LCQMC": "zh_lcqmc_dev.tsv.gz",
    "PAWS": "en_paws_wiki_dev.tsv.gz",
    "PAWS-X": "zh_pawsx_dev_2k.tsv.gz",
}
OWN_PAIRS = Path(__file__).with_name("semantic_pairs.tsv")
HALVES = ("tuning", "held-out")
PLAIN_COSINE = 0.95
_BATCH = 128


class Pair(NamedTuple):
    one: str
    other: str
    same: bool


class Rates(NamedTuple):
    recall: float
    false_hits: float

    def __str__(self) -> str:
        return f"{self.recall:.1%} / {self.false_hits:.1%}"


class PodEmbedder:
    """Waits as long as it takes, unlike the router's client, and forgets nothing."""

    def __init__(self, pod: Pod) -> None:
        self._pod = pod
        self._known: dict[str, Vector] = {}

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        new = sorted(set(texts) - self._known.keys(), key=len)
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            # Plain cosine needs a vector for every text, however long.
            request = {"input": batch, "truncate_prompt_tokens": -1}
            reply = self._pod.http.post("/v1/embeddings", json=request).raise_for_status()
            for text, item in zip(batch, reply.json()["data"], strict=True):
                vector = np.array(item["embedding"], np.float32)
                self._known[text] = vector / np.linalg.norm(vector)
        return [self._known[text] for text in texts]


@contextlib.contextmanager
def running_embedder(folder: Path) -> Iterator[Embed]:
    host, port, _ = own_address()
    config = PodConfig(
        name="embedder",
        host=host,
        port=port,
        secret=secrets.token_urlsafe(24),
        model_path=model_folder(EMBEDDER),
        served_names=(EMBEDDER,),
        weights_id=EMBEDDER,
        task="embed",
        device="cpu",
        threads=1,
        dtype="float32",
        max_model_len=128,
        device_cache_bytes=6 * 2**20,
    )
    with running([config], folder) as [pod]:
        yield PodEmbedder(pod).embed


async def hits(one: str, other: str, embed: Embed, threshold: float = DEFAULT_SIMILARITY) -> bool:
    """Whether the router would give the answer to `one` to a request for `other`."""
    if normalized(one) == normalized(other):
        return True
    stored, asked = await describe(one, embed), await describe(other, embed)
    if not stored or not asked or set(bands(stored)).isdisjoint(bands(asked)):
        return False
    return await similarity(asked, stored, threshold, embed) is not None


def read_pairs(path: Path) -> list[Pair]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    lines = [line.decode() for line in data.splitlines()]
    if ".jsonl" in path.suffixes:
        return [Pair(r["text_a"], r["text_b"], r["label"] == 1) for r in map(json.loads, lines)]
    rows = (line.split("\t")[-3:] for line in lines)
    # PAWS-X has NS where a sentence was not translated.
    return [Pair(a, b, label == "1") for a, b, label in rows if label != "label" and a != "NS" != b]


def rates(pairs: list[Pair], served: ArrayLike) -> Rates:
    same, hit = np.array([pair.same for pair in pairs]), np.array(served)
    return Rates(float(hit[same].mean()), float(hit[~same].mean()))


def verdict(name: str, ours: Rates, plain: Rates) -> str:
    targets = {"false hits under 10%": ours.false_hits < 0.1}
    if not name.startswith("PAWS"):
        targets = {
            "half the false hits": ours.false_hits <= plain.false_hits / 2,
            "no less recall": ours.recall >= plain.recall,
        }
    return "; ".join(f"{target}: {'met' if met else 'MISSED'}" for target, met in targets.items())


async def report(sets: dict[str, list[Pair]], threshold: float, embed: Embed) -> None:
    print("Each cell is recall / false hits.\n")
    print(f"| Set | Pairs | Keepwarm | Cosine at {PLAIN_COSINE} | Cosine at our recall | Targets |")
    print("|---|---|---|---|---|---|")
    for name, pairs in sets.items():
        vectors = np.array(await embed([text for pair in pairs for text in pair[:2]]))
        cosines = (vectors[::2] * vectors[1::2]).sum(axis=1)
        served = [await hits(pair.one, pair.other, embed, threshold) for pair in pairs]
        ours, plain = rates(pairs, served), rates(pairs, cosines >= PLAIN_COSINE)
        bar = np.quantile(cosines[[pair.same for pair in pairs]], 1 - ours.recall)
        level = f"{rates(pairs, cosines >= bar)} (at {bar:.3f})"
        targets = verdict(name, ours, plain) if name in FILES else "none"
        print(f"| {name} | {len(pairs)} | {ours} | {plain} | {level} | {targets} |", flush=True)
        for pair, hit in zip(pairs, served, strict=True):
            if hit and not pair.same and name not in FILES:
                print(f"A false hit: {pair.one} / {pair.other}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="PAIRS_FOLDER")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--similarity", type=float, default=DEFAULT_SIMILARITY)
    parser.add_argument("--sets", nargs="+", choices=FILES, default=list(FILES))
    options = parser.parse_args()
    paths = {name: options.folder / FILES[name] for name in options.sets}
    if missing := [path.name for path in paths.values() if not path.is_file()]:
        parser.error(f"{options.folder} lacks {', '.join(missing)}")
    half = slice(HALVES.index(options.half), None, 2)
    sets = {"Our own": read_pairs(OWN_PAIRS)}
    sets |= {name: read_pairs(path)[half] for name, path in paths.items()}
    with tempfile.TemporaryDirectory() as folder, running_embedder(Path(folder)) as embed:
        asyncio.run(report(sets, options.similarity, embed))


if __name__ == "__main__":
    main()
