import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from spanflow.errors import InputError
from spanflow.imaging.paths import SHIPPED_WEIGHTS
from spanflow.imaging.unet import UNet

NETWORK = UNet(SHIPPED_WEIGHTS)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=(2, *shape)).astype(np.float32)


def test_it_gives_what_onnxruntime_does_whatever_came_before():
    session = onnxruntime.InferenceSession(SHIPPED_WEIGHTS)
    NETWORK(np.full((2, 160, 160), np.nan, np.float32))  # stays behind in the memory that is used again
    for shape in [(8, 8), (8, 200), (136, 8), (24, 40), (104, 112), (168, 56), (16, 16)]:
        expected = session.run(None, {"stain": noise(*shape)[None]})[0][0]
        np.testing.assert_allclose(
            NETWORK(noise(*shape)), expected, atol=1e-5 * np.abs(expected).max(), rtol=0
        )


def test_threads_may_share_it():
    stains = [noise(96, 8 * width) for width in range(8, 24)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(NETWORK, stains))
    assert all(map(np.array_equal, found, map(NETWORK, stains)))


def test_a_processor_with_narrower_vectors_gives_the_same_bits(tmp_path):
    if not np._core._multiarray_umath.__cpu_features__.get("AVX512F"):
        pytest.skip("needs AVX-512, to compare it with AVX2")
    np.save(tmp_path / "stain.npy", noise(40, 56))
    code = (
        "import sys, numpy; from spanflow.imaging import unet; from spanflow.stats import vectors;"
        "assert vectors.LANES == 16;"
        "numpy.save('found.npy', unet.UNet(sys.argv[1])(numpy.load('stain.npy')))"
    )
    older = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx2,+fma",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    subprocess.run(
        [sys.executable, "-c", code, SHIPPED_WEIGHTS], cwd=tmp_path, env=os.environ | older, check=True
    )
    assert np.array_equal(np.load(tmp_path / "found.npy"), NETWORK(noise(40, 56)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"", "not an ONNX file"),
        (lambda content: content[:700_000], "not an ONNX file"),
        (lambda content: content.replace(b"head.bias", b"tail.bias"), "not a spanflow segmentation network"),
    ],
)
def test_other_files_are_refused(tmp_path, change, message):
    (tmp_path / "own.onnx").write_bytes(change(SHIPPED_WEIGHTS.read_bytes()))
    with pytest.raises(InputError, match=message):
        UNet(tmp_path / "own.onnx")
