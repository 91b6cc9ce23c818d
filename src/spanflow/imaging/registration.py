"""Registration of one round's nuclear stain to another's.

A search over turns finds the tissue in a small copy. Patches matched in ever larger copies then give a robust
fit, so lost tissue has no say in it. Where neighbouring patches agree on what is left, that is the local warp.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from spanflow.arrays import Array
from spanflow.errors import BadCore
from spanflow.imaging.matching import PATCH, Matches, Search, binning_for, match_patches, shrink, soften
from spanflow.imaging.transform import Transform

_SEARCH_SIDE = 224
_USUAL_TURNS, _ALL_TURNS = np.arange(-6, 6.1, 1.5), np.arange(-180, 180, 1.5)
_GOOD_MATCH = 0.7
_LEAST_MATCHED, _FEWEST_PATCHES = 0.2, 4
_FEWEST_FOR_MORE = 20  # with fewer patches, a scale or a warp would fit their errors
_MOST_STRAIN, _MOST_PASSES = 0.1, 6

# Gives one image, made smaller by a factor.
Shrinker = Callable[[int], Array]


class RoundFailed(BadCore):
    """Two nuclear stains do not show the same tissue."""


def register_round(fixed: Array, moving: Array, pixel_size_um: float) -> Transform:
    """From two 2-D nuclear stains of one pixel size. Raises RoundFailed if they do not match."""
    fixed, moving = np.asarray(fixed), np.asarray(moving)
    if fixed.ndim != 2 or moving.ndim != 2 or not pixel_size_um > 0:
        raise ValueError("give two images of rows and columns only, and a pixel size above 0")
    binning = shared_binning(fixed.shape, pixel_size_um)
    return Reference(soften(fixed, binning), binning, pixel_size_um).register(soften(moving, binning))


def shared_binning(shape: tuple[int, ...], pixel_size_um: float) -> int:
    """A small image keeps its pixels, to leave room for patches."""
    return max(1, min(binning_for(pixel_size_um), min(shape) // (4 * PATCH)))


class Reference:
    """The stain that rounds are registered to, as `soften` made it. What it works out of itself serves them all."""

    def __init__(self, fixed: Array, binning: int, pixel_size_um: float) -> None:
        self._fixed = fixed
        self._binning = binning
        self._size = binning * pixel_size_um
        self._searches: dict[int, Search] = {}
        self._shrunk = _shrinker(fixed)

    def register(self, moving: Array) -> Transform:
        """From what `soften` made of a round's stain. The transform is in the images' own pixels."""
        fixed = self._fixed
        shortest = min(*fixed.shape, *moving.shape)
        if shortest < PATCH + 8:
            raise RoundFailed(f"an image under {PATCH + 8} pixels a side is too small to register")
        coarsest = max(1, min(round(max(fixed.shape) / _SEARCH_SIDE), shortest // 64))
        if coarsest not in self._searches:
            self._searches[coarsest] = Search(self._shrunk(coarsest))
        shrunk = _shrinker(moving)
        for turns in (_USUAL_TURNS, _ALL_TURNS):
            start = self._searches[coarsest].best(shrunk(coarsest), turns).enlarged(coarsest)
            if transform := _refine(self._shrunk, shrunk, start, coarsest):
                found = replace(transform, residual_um=transform.residual_um * self._size)
                return found.enlarged(self._binning)
        raise RoundFailed("its nuclear stain does not match the reference round's")


def _shrinker(image: Array) -> Shrinker:
    return cache(lambda factor: shrink(image, factor) if factor > 1 else image)


def _refine(fixed: Shrinker, moving: Shrinker, transform: Transform, factor: int) -> Transform | None:
    while True:
        ours, theirs = fixed(factor), moving(factor)
        spacing = max(min(PATCH // 2, min(ours.shape) // 8), int(np.sqrt(ours.size / 120)))
        fitted = _fit(match_patches(ours, theirs, transform.enlarged(1 / factor), spacing, 8))
        # A sparse grid can miss a small piece of tissue, so failure is judged on the dense one.
        transform = fitted.enlarged(factor) if fitted else transform
        if factor == 1:
            return _with_warp(ours, theirs, transform)
        factor = max(1, factor // 4) if factor > 5 else 1


def _fit(matches: Matches) -> Transform | None:
    """The turn, shift and scale that most good patches agree on."""
    good = matches.score > _GOOD_MATCH
    if good.sum() < _FEWEST_PATCHES:
        return None
    ours, theirs = matches.fixed[good], matches.moving[good]
    matrix, _ = cv2.estimateAffinePartial2D(ours, theirs, ransacReprojThreshold=1.5)
    if matrix is None:
        return None
    source, target = ours @ [1, 1j], theirs @ [1, 1j]
    turn, shift = complex(*matrix[:, 0]), complex(*matrix[:, 2])
    trust = 1 / (1.01 - matches.score[good])
    for _ in range(4):
        missed = np.abs(turn * source + shift - target)
        weights = (
            trust
            / (1 + (missed / (2 * np.median(missed[missed <= max(1.5, missed.min())]) + 0.02)) ** 2) ** 2
        )
        a, b = np.average(source, weights=weights), np.average(target, weights=weights)
        turn = (weights * (target - b) * np.conj(source - a)).sum() / (
            weights * np.abs(source - a) ** 2
        ).sum()
        turn /= abs(turn) if len(source) < _FEWEST_FOR_MORE else 1
        shift = b - turn * a
    if not 0.9 < abs(turn) < 1.1:
        return None
    return Transform(np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]]))


def _with_warp(fixed: Array, moving: Array, start: Transform) -> Transform | None:
    """Its `residual_um` is still in pixels."""
    spacing = int(np.clip(min(fixed.shape) // 12, 4, PATCH))
    matches = match_patches(fixed, moving, start, spacing, 6)
    if not (rigid := _fit(matches)):
        return None
    transform = rigid
    reached = 0
    for attempt in range(_MOST_PASSES):
        if attempt:
            matches = match_patches(fixed, moving, transform, spacing, 6)
        residual = matches.moving - rigid.to_moving(matches.fixed).reshape(matches.fixed.shape)
        joined = _joined(residual, matches.score > _GOOD_MATCH, 0.5 + _MOST_STRAIN * spacing)
        if not joined.any():
            return None
        warp = np.zeros_like(residual) if transform.warp is None else transform.warp
        missed = np.linalg.norm(residual - warp, axis=2)[joined]
        spreading = attempt and joined.sum() > 1.01 * reached
        reached = joined.sum()
        # A nucleus that a tear has cut still matches, but less well, and in the wrong place.
        sure = joined & (matches.score > np.median(matches.score[joined]) - 0.07)
        off = np.median(missed) > 0.3 or _is_warped((residual - warp) * sure[..., None], PATCH / spacing)
        if not (spreading or off) or reached < _FEWEST_FOR_MORE:
            break
        trust = joined * (0.05 / (1.05 - np.nan_to_num(matches.score))) ** 2
        warp = _smooth(residual, trust, PATCH / spacing)
        # Smoothing flattens the warp's peaks, and a second helping restores them.
        warp += _smooth(residual - warp, trust, PATCH / spacing)
        transform = replace(rigid, warp=warp.round(3), origin=(PATCH - 1) / 2, spacing=spacing)
    matched = (missed < 1).sum() / np.isfinite(matches.score).sum()
    if matched < _LEAST_MATCHED or (missed < 1).sum() < _FEWEST_PATCHES:
        return None
    return replace(transform, residual_um=float(np.median(missed)), matched=float(matched))


def _is_warped(residual: Array, nodes_a_patch: float) -> bool:
    """Whether a whole area is off by 0.4 pixels. A line of patches is off wherever they straddle a tear."""
    side = 2 * round(nodes_a_patch) + 1
    shares = [cv2.blur((way * residual > 0.4).astype(np.float32), (side, side)) for way in (1, -1)]
    return bool(np.max(shares) > 0.7)


def _joined(residual: Array, good: Array, most_step: float) -> Array:
    """Good patches that fit the whole, or that a smooth path joins to some that do.

    A piece that tore off and moved is not joined, so its cells fail the quality index.
    """
    graph = np.zeros([2 * side - 1 for side in good.shape], np.uint8)
    graph[::2, ::2] = good
    graph[1::2, ::2] = good[1:] & good[:-1] & (np.linalg.norm(np.diff(residual, axis=0), axis=2) < most_step)
    graph[::2, 1::2] = (
        good[:, 1:] & good[:, :-1] & (np.linalg.norm(np.diff(residual, axis=1), axis=2) < most_step)
    )
    piece = cv2.connectedComponents(graph, connectivity=4)[1][::2, ::2]
    return np.asarray(good & np.isin(piece, piece[good & (np.linalg.norm(residual, axis=2) < 1)]))


def _smooth(residual: Array, weights: Array, nodes_a_patch: float) -> Array:
    """A weighted local mean, which fills gaps from further away and fades to nothing far from any match."""

    def blurred(values: Array) -> Array:
        spreads = ((0.4, 1), (1, 0.01), (3, 0.0005))
        return np.asarray(
            sum(share * cv2.GaussianBlur(values, (0, 0), s * nodes_a_patch) for s, share in spreads)
        )

    return np.asarray(blurred(residual * weights[..., None]) / (blurred(weights) + 1e-7)[..., None])
