import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
import tifffile
from imaging.drawn import nuclei

import spanflow
from spanflow.imaging import nuclei as segmentation
from spanflow.imaging.flows import flows_of, follow, in_rows, sample
from spanflow.imaging.paths import SHIPPED_WEIGHTS
from spanflow.imaging.training.examples import Batches, Example, read_examples
from spanflow.imaging.training.scores import f1_score, matches

STAIN, LABELS = nuclei((230, 310))


def f1(truth, found):
    pairs, true, predicted = matches(truth, found)
    return 2 * pairs / (true + predicted)


def test_matches_worked_by_hand():
    truth = np.array([[1, 1, 1, 1, 0, 5, 5, 0, 7, 7]])
    found = np.array([[2, 2, 2, 3, 0, 9, 0, 0, 0, 0]])  # IoUs of 3/4 and exactly 1/2, and a miss
    assert matches(truth, found) == (1, 3, 3)


def test_arrows_are_offsets_from_the_centre_in_the_nucleus_own_ellipse():
    flows = flows_of(LABELS)
    for label in np.unique(LABELS)[1::7]:
        rows, columns = np.nonzero(label == LABELS)
        offsets = np.array([columns.mean() - columns, rows.mean() - rows])
        variances, axes = np.linalg.eigh(np.cov(offsets, bias=True) + 0.25 * np.eye(2))
        expected = 0.5 * (axes / np.sqrt(variances)) @ axes.T @ offsets
        np.testing.assert_allclose(flows[:, rows, columns], expected, atol=1e-6)


def test_following_the_true_flows_gives_the_labels_back():
    assert f1(LABELS, follow(flows_of(LABELS), LABELS > 0)) > 0.99


@pytest.mark.parametrize("count", [0, 1, 768, 26_000_000])
def test_any_number_of_positions_can_be_sampled(count):
    """At 0.06 µm a pixel, one crowded tile has tens of millions within nuclei."""
    columns = in_rows(np.ones(count, np.uint8))
    xy = np.zeros((*columns.shape, 2), np.int16)
    xy[..., 0] = columns
    found = sample(np.array([[3, 7]], np.uint8), xy, cv2.INTER_NEAREST)
    assert (found.ravel()[:count] == 7).all()


@pytest.mark.parametrize("size", [0.16, 0.325, 0.5, 1.0])
def test_the_pixel_size_sets_the_scale(size):
    stain = cv2.resize(
        STAIN, None, fx=0.5 / size, fy=0.5 / size, interpolation=cv2.INTER_AREA if size > 0.5 else 1
    )
    truth = cv2.resize(LABELS, stain.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    found = spanflow.segment_nuclei(stain, size)
    assert f1(truth, found) > 0.95
    assert (found.dtype, found.max()) == (np.uint32, len(np.unique(found)) - 1)


@pytest.mark.parametrize("size", [0.325, 0.5])
def test_tiles_leave_no_seams(monkeypatch, size):
    whole = spanflow.segment_nuclei(STAIN, size)
    monkeypatch.setattr(segmentation, "_TILE", 64)
    tiled = spanflow.segment_nuclei(STAIN, size)
    assert matches(whole, tiled) == (whole.max(),) * 3
    assert ((whole > 0) == (tiled > 0)).mean() > 0.9999


def test_gain_offset_glass_and_a_bright_speck_change_little():
    usual = spanflow.segment_nuclei(STAIN, 0.5)
    assert f1(usual, spanflow.segment_nuclei(STAIN / 1e5 - 3, 0.5)) > 0.99
    slide = np.random.default_rng(0).normal(100, 5, (700, 760))
    slide[:230, :310], slide[500:512, 500:512], slide[600, 600] = STAIN, 65535, np.nan
    found = spanflow.segment_nuclei(slide, 0.5)
    assert f1(usual, found[:230, :310]) > 0.98
    assert found.max() <= usual.max() + 2


def test_sparse_ion_counts():
    counts = np.random.default_rng(0).poisson(np.maximum(STAIN - 100.0, 0) / 1000)
    assert f1(LABELS, spanflow.segment_nuclei(counts, 0.5)) > 0.85


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((90, 70)),
        np.full((90, 70), 7),
        np.random.default_rng(0).normal(100, 9, (600, 600)),
        np.ones((1, 1)),
        np.eye(3, 200),
    ],
)
def test_an_image_without_nuclei_has_none(image):
    found = spanflow.segment_nuclei(image, 0.325)
    assert (found.shape, found.max()) == (image.shape, 0)


def test_it_runs_without_pytorch_from_under_five_megabytes():
    code = "import sys, numpy, spanflow; spanflow.segment_nuclei(numpy.tri(99), 1); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "spanflow.imaging.unet" in loaded
    assert not {"onnx", "onnxruntime", "torch"} & set(loaded)
    assert SHIPPED_WEIGHTS.stat().st_size < 5e6


def test_training_crops_keep_image_and_labels_together():
    inputs, wanted = Batches([[Example("a", STAIN, LABELS, 0.5)]], seed=1)()
    assert np.isfinite(inputs).all()
    assert all(
        np.corrcoef(image[0].ravel(), truth[2].ravel())[0, 1] > 0.5
        for image, truth in zip(inputs, wanted, strict=True)
    )


def test_fine_tuning_writes_weights_that_segment(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("onnx")
    for name in ("train", "test"):
        for kind, image in (("images", STAIN), ("masks", 2 * LABELS)):
            (tmp_path / kind).mkdir(exist_ok=True)
            tifffile.imwrite(tmp_path / kind / f"{name}.tif", image)
    options = [
        "--pixel-size-um",
        "0.5",
        "--leave-out",
        "test",
        "--steps",
        "5",
        "--out",
        tmp_path / "own.onnx",
    ]
    command = [sys.executable, "-m", "spanflow.imaging.training", tmp_path, *options]
    assert "1 left-out images" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert (tmp_path / "own.onnx").read_bytes() != SHIPPED_WEIGHTS.read_bytes()
    assert f1(LABELS, spanflow.segment_nuclei(STAIN, 0.5, tmp_path / "own.onnx")) > 0.95


@pytest.mark.parametrize(
    ("name", "size", "left_out", "bar"),
    [
        ("colon_polyps", 0.5, "Polyp40", 0.73),
        ("mouse_intestine", None, "mouse3", 0.65),
        ("dsb2018", None, "^[0-3]", 0.85),
    ],
)
def test_f1_on_images_that_training_left_out(shared, name, size, left_out, bar):
    examples = read_examples(shared / "data/images" / f"nuclei_{name}", size)
    assert f1_score([e for e in examples if re.search(left_out, e.name)], SHIPPED_WEIGHTS) >= bar
