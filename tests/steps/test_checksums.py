import hashlib
import os

from spanflow.steps.provenance import _checksums


def test_links_share_a_checksum_and_files_of_one_size_and_time_do_not(tmp_path):
    images = tmp_path / "images"
    images.mkdir()
    for name in "ab":
        (images / name).write_text(name)
        os.utime(images / name, (1e9, 1e9))
    os.link(images / "a", images / "c")
    assert _checksums([images], tmp_path / "known.json") == {
        str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in images.iterdir()
    }
