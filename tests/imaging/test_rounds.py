import json

import numpy as np
import pytest
import tifffile
from imaging.drawn import moved, nuclei

import spanflow
from spanflow.imaging.matching import soften
from spanflow.imaging.measure import CellPixels
from spanflow.imaging.quality import quality_index
from spanflow.imaging.registration import RoundFailed, shared_binning
from spanflow.imaging.transform import Transform

STAIN, LABELS = nuclei((300, 380))
POINTS = np.random.default_rng(0).uniform(40, 260, (200, 2))


def error(transform, back, points=POINTS):
    return np.linalg.norm(transform.points(points) - back(points), axis=1).mean()


def passes(fixed, moving, labels, size):
    transform, binning = spanflow.register_round(fixed, moving, size), shared_binning(fixed.shape, size)
    cells = CellPixels(labels.astype(np.int32), labels > 0, size)
    index = quality_index(cells, soften(fixed, binning), soften(moving, binning), transform, binning)
    return transform, cells, index


@pytest.mark.parametrize(
    ("degrees", "shift"), [(0, (0, 0)), (0.4, (3.3, -1.6)), (-5, (70, -55)), (93, (5, 9))]
)
@pytest.mark.parametrize("size", [0.25, 0.65])
def test_turns_shifts_and_brightness(degrees, shift, size):
    moving, back = moved(STAIN, degrees, shift)
    transform = spanflow.register_round(STAIN, 0.3 * np.abs(moving) ** 0.8 + 50, size)
    assert error(transform, back) < 0.1
    assert transform.residual_um < 0.1


def test_images_may_differ_in_size_and_type():
    transform = spanflow.register_round(STAIN / 5000, (STAIN[31:250, 17:] // 20).astype(np.uint8), 0.5)
    assert error(transform, lambda xy: xy + np.array([17, 31])) < 0.05


def test_warped_tissue_is_followed_and_the_transform_survives_json():
    moving, back = moved(STAIN, 2, (6, 4), warp=3)
    transform = spanflow.register_round(STAIN, moving, 0.5)
    assert error(Transform(transform.matrix), back) > 1
    assert error(transform, back) < 0.3
    again = Transform.from_state(json.loads(json.dumps(vars(transform), default=np.ndarray.tolist)))
    np.testing.assert_allclose(again.to_moving(transform.points(POINTS)), POINTS, atol=1e-3)


@pytest.mark.parametrize(
    "other",
    [
        nuclei(STAIN.shape, seed=1)[0],
        STAIN[::-1],
        np.zeros((300, 380)),
        np.random.default_rng(0).random((300, 380)),
    ],
)
def test_a_round_of_something_else_fails(other):
    with pytest.raises(RoundFailed):
        spanflow.register_round(STAIN, other, 0.5)


@pytest.mark.parametrize(
    ("damage", "caught"),
    [
        (lambda: np.full(STAIN.shape, 100), 1),
        (lambda: 100 + 0.1 * (STAIN - 100.0), 1),
        (lambda: np.roll(STAIN, (5, 3), (0, 1)), 0.98),
        (lambda: STAIN + STAIN[::-1, ::-1], 0.75),
    ],
    ids=["lost", "ghost", "displaced", "folded"],
)
def test_the_quality_index_catches_damage_and_keeps_the_rest(damage, caught):
    moving = STAIN.astype(float)
    moving[:, 280:] = damage()[:, 280:]
    _, cells, index = passes(STAIN, moved(moving, 1, (2, 3))[0], LABELS, 0.5)
    assert (index[cells.centres[:, 0] > 285] >= 0.9).mean() <= 1 - caught
    assert (index[cells.centres[:, 0] < 270] >= 0.9).mean() > 0.97


def real_stains(shared):
    for path in sorted(shared.glob("data/images/nuclei_colon_polyps/images/*"))[::6]:
        yield tifffile.imread(path), 0.5
    for path in sorted(shared.glob("data/images/nuclei_mouse_intestine/images/*"))[::15]:
        yield tifffile.imread(path), 0.25
    for path in sorted(shared.glob("data/studies/cycif_tonsil/images/*/round1*"))[::2]:
        yield tifffile.imread(path, key=0), 0.65


def test_real_stains_turned_shifted_and_torn(shared):
    rng, errors, flagged, kept = np.random.default_rng(1), [], [], []
    for stain, size in real_stains(shared):
        along = np.tensordot(rng.normal(size=2), np.indices(stain.shape), 1)
        torn = along > np.quantile(along, 0.8)
        shift = rng.choice([-0.2, 0.2], 2) * stain.shape[::-1]
        moving, back = moved(np.where(torn, np.percentile(stain, 1), stain), rng.choice([-5, 5]), shift)
        moving = 0.6 * moving + rng.normal(20, 0.03 * stain.std(), stain.shape)
        labels = spanflow.segment_nuclei(stain, size)
        transform, cells, index = passes(stain, moving, labels, size)
        errors.append(error(transform, back, rng.random((300, 2)) * stain.shape[::-1]))
        there = transform.to_moving(cells.centres)
        imaged = ((there > 0) & (there < np.array(stain.shape[::-1]) - 1)).all(axis=1)
        flagged += list(~(index[torn[tuple(cells.centres.round().astype(int).T[::-1])]] >= 0.9))
        kept += list(index[imaged & ~np.isin(cells.labels, labels[torn])] >= 0.9)
    print(
        f"error {np.mean(errors):.3f} px, at most {max(errors):.3f}; flagged {np.mean(flagged):.1%}; kept {np.mean(kept):.1%}"
    )
    assert max(errors) < 0.2
    assert np.mean(flagged) >= 0.98
    assert np.mean(kept) >= 0.95


def test_the_tonsils_own_rounds_keep_their_cells(shared):
    kept = []
    for folder in sorted(shared.glob("data/studies/cycif_tonsil/images/*")):
        first, *later = (tifffile.imread(path, key=0) for path in sorted(folder.iterdir()))
        labels = spanflow.segment_nuclei(first, 0.65)
        for stain in later:
            index = passes(first, stain, labels, 0.65)[2]
            kept += list(index[~np.isnan(index)] >= 0.9)
    print(f"tonsil: kept {np.mean(kept):.1%}")
    assert np.mean(kept) >= 0.95
