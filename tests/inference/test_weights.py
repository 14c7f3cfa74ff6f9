import os

from inference.weights import weight_stamps


def test_weights_replaced_by_others_of_the_same_size_have_other_stamps(tmp_path):
    file = tmp_path / "model.safetensors"
    file.write_bytes(b"old")
    os.utime(file, (1, 1))
    before = weight_stamps(tmp_path)
    assert weight_stamps(tmp_path) == before
    file.write_bytes(b"new")
    assert weight_stamps(tmp_path) != before


def test_two_downloads_of_one_revision_have_the_same_stamps(tmp_path):
    def download(machine, digest, at):
        blob = tmp_path / machine / "blobs" / digest
        blob.parent.mkdir(parents=True)
        blob.write_bytes(b"weights")
        os.utime(blob, (at, at))
        (tmp_path / machine / "model.safetensors").symlink_to(blob)
        return weight_stamps(tmp_path / machine)

    assert download("a", "1f", at=1) == download("b", "1f", at=2) != download("c", "2e", at=1)
