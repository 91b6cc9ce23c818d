import cv2
import numpy as np
import pytest

from spanflow.imaging.correlation import correlate_patches, patch_spreads


@pytest.mark.parametrize(("size", "reach", "level"), [(32, 6, 0), (32, 8, 60_000), (5, 1, 0)])
def test_correlations_are_pearsons_and_opencvs(size, reach, level):
    rng = np.random.default_rng(size + reach)
    moving = cv2.GaussianBlur(rng.normal(level, 900, (90, 120)), (0, 0), 2).astype(np.float32)
    fixed = moving[reach:-reach, reach:-reach] + rng.normal(0, 30, (90 - 2 * reach, 120 - 2 * reach))
    fixed, side = fixed.astype(np.float32), size + 2 * reach
    corners = np.array([(0, 0), (7, 31), (90 - side, 120 - side)])
    surfaces = correlate_patches(fixed, moving, corners, size, reach)
    for (top, left), surface in zip(corners, surfaces, strict=True):
        patch, window = fixed[top:, left:][:size, :size], moving[top:, left:][:side, :side]
        peer = cv2.matchTemplate(window - level, patch - level, cv2.TM_CCOEFF_NORMED)
        assert surface == pytest.approx(peer, abs=1e-4)
        pearson = np.corrcoef(patch.ravel(), window[-size:, :size].ravel())[0, 1]
        assert surface[-1, 0] == pytest.approx(pearson, abs=1e-4)


def test_a_flat_patch_or_window_correlates_with_nothing():
    noise, corner = np.random.default_rng(1).normal(500, 90, (44, 44)).astype(np.float32), np.array([(0, 0)])
    flat = np.full_like(noise, 40_001)
    for fixed, moving in ((flat, noise), (noise, flat)):
        assert not correlate_patches(fixed, moving, corner, 32, 6).any()


@pytest.mark.parametrize("spacing", [5, 32, 47])
def test_spreads_are_the_patches_sds(spacing):
    image = np.random.default_rng(spacing).integers(0, 2**16, (100, 131), np.uint16)
    image[:40, :40] = 65_001
    patches = np.lib.stride_tricks.sliding_window_view(image, (32, 32))[::spacing, ::spacing]
    np.testing.assert_allclose(patch_spreads(image, 32, spacing), patches.std(axis=(2, 3)), rtol=1e-12)
